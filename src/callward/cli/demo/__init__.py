"""`callward demo`."""


def demo() -> None:
    """Show the checks and the recovery on a real SQLite table, offline."""
    from pathlib import Path
    from tempfile import TemporaryDirectory

    from callward.cli.demo import scenes

    with TemporaryDirectory(prefix="callward-demo-") as folder:
        scenes.play(Path(folder))
