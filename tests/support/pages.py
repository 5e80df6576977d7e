"""Reads a Markdown page. Run as a script, it also runs the page's examples in the current folder."""

import os
import re
import runpy
import sys
import types
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

FILE_NAME = re.compile(r"(?:#|//) *(\w[\w./-]*\.[a-z]+) *\n")


class Block(NamedTuple):
    language: str
    text: str
    lines_before: int
    file: str | None


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    for token in tokens(page):
        if token.type == "fence":
            named = FILE_NAME.match(token.content)
            yield Block(token.info.partition(" ")[0], token.content, token.map[0] + 1, named and named[1])


def anchors(page):
    """The ids that GitHub gives to a page's headings."""
    parsed, seen = tokens(page), []
    for opening, heading in pairwise(parsed):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen.count(slug)}" if slug in seen else slug
            seen.append(slug)


def broken_links(page):
    for token in tokens(page):
        for child in token.children or ():
            link = child.attrs.get("href") or child.attrs.get("src")
            if not link or urlsplit(link).scheme:
                continue
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                yield link


def write(block):
    path = Path(block.file)
    path.parent.mkdir(parents=True, exist_ok=True)
    # JSON has no comments.
    path.write_text(block.text.partition("\n")[2] if ".json" in path.suffix else block.text, encoding="utf-8")


def load_contracts(block):
    from callward.contract.file.reader import read_contract_file

    write(block)
    for name in re.findall(r"\$\{(\w+)\}", block.text):
        os.environ.setdefault(name, "http://127.0.0.1:9" if "URL" in name else f"{name.lower()}-for-the-example")
    read_contract_file(block.file)


def run(page):
    """Files exist from the start, and a later block of the same name replaces one. Python blocks share a module."""
    found = list(blocks(page))
    files = [block for block in found if block.file]
    for block in reversed(files):
        write(block)
    sys.path[0] = os.getcwd()
    module = types.ModuleType("__main__")
    sys.modules["runner"], sys.modules["__main__"] = sys.modules["__main__"], module
    for block in found:
        if block.file:
            write(block)
        if block.language == "python" and block.file:
            runpy.run_path(block.file, run_name=Path(block.file).stem)
        elif block.language == "python":
            exec(compile("\n" * block.lines_before + block.text, str(page), "exec"), vars(module))
    for block in files:
        if block.language in ("yaml", "yml") and re.search(r"^(tools|gateway):", block.text, re.MULTILINE):
            load_contracts(block)


if __name__ == "__main__":
    run(Path(sys.argv[1]))
