"""The process that is killed: `python -m benchmarks.scoreboard.crash NAME SETTING URL FOLDER`."""

import sys
from pathlib import Path

from benchmarks.scoreboard.chats.chat import ask
from benchmarks.scoreboard.contestants import Contestant

PAYMENT = ask("pay", order="A", amount=5, call_id="call_before_the_crash")

if __name__ == "__main__":
    name, setting, url, folder = sys.argv[1:]
    with Contestant(name, setting).chat(url, Path(folder), crash=True) as chat:
        chat.say(PAYMENT)
