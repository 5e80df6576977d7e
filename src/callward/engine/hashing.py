"""Keyed hashes, by which the journal compares values that it does not keep."""

from hashlib import blake2b


def digest(secret: bytes, text: str, size: int = 16) -> str:
    return blake2b(text.encode("utf-8", "surrogatepass"), key=secret, digest_size=size).hexdigest()
