import asyncio
import select
import socket
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from callward import Caller, ContractError, Guard, JournalError
from tests.support.payments import was_not_sent
from tests.support.postgres import PASSWORD, Postgres, free_port

pytestmark = pytest.mark.usefixtures("postgres")


SYNC = b"S\0\0\0\4"
"""The message that ends a round trip."""


class Relay:
    """Stands between us and the server, and can delay requests and lose answers."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._to, self.port = port, self._listener.getsockname()[1]
        self.mute, self.trips, self.latency = False, 0, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=self._listener.accept()[:1], daemon=True).start()

    def _pass_on(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._to)) as server:
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                if source is client:
                    if data.endswith(SYNC):
                        self.trips += 1
                        time.sleep(self.latency)
                    server.sendall(data)
                elif not self.mute:
                    client.sendall(data)


@pytest.fixture
def relay(postgres):
    relay = Relay(postgres.port)
    relay.url = postgres.new_schema().replace(f":{postgres.port}/", f":{relay.port}/")
    with relay._listener:
        yield relay


@pytest.fixture
def no_upkeep(monkeypatch):
    monkeypatch.setattr("callward.runtime.upkeep.TICK", 600)


def test_a_new_write_takes_three_round_trips(payments, relay, no_upkeep, monkeypatch):
    monkeypatch.setattr("callward.journal.postgres.store._CLOCK_SLACK", 600)
    shop = payments(relay.url)
    shop.pay("ada")
    relay.trips = 0
    assert (shop.pay("bob").status, relay.trips) == ("done", 3)


def test_a_crowd_of_identical_calls_has_one_effect_and_starves_nobody(relay):
    relay.latency, paid = 0.002, []

    async def pay(to: str) -> None:
        paid.append(to)
        await asyncio.sleep(0.01)

    async def crowd():
        same = [guard.acall("pay", {"to": "ada"}, Caller("u-1", conversation=f"c-{n}")) for n in range(256)]
        return await asyncio.gather(*same, guard.acall("pay", {"to": "bob"}, Caller("u-2")))

    with Guard("shop", journal=relay.url) as guard:
        guard.add("pay", effect="write", python=pay, key=["to"])
        outcomes = asyncio.run(crowd())
    assert ({outcome.status for outcome in outcomes}, sorted(paid)) == ({"done"}, ["ada", "bob"])
    assert relay.trips < 256


def test_of_two_hosts_the_primary_is_used(payments, postgres):
    with Postgres() as standby:
        standby.process.terminate()  # A standby opens only from a clean shutdown.
        standby.process.wait()
        (standby.folder / "data" / "standby.signal").touch()
        standby.start()
        assert standby.execute("SELECT pg_is_in_recovery()") == [(True,)]
        url = postgres.new_schema().replace("@", f"@127.0.0.1:{standby.port},")
        assert payments(url).pay("ada").status == "done"


def test_a_claim_whose_answer_is_lost_is_not_sent(payments, relay, no_upkeep, monkeypatch):
    shop = payments(relay.url)
    shop.pay("ada")
    with monkeypatch.context() as patch:
        patch.setattr("callward.journal.postgres.wire.ANSWER_TIMEOUT", 0.2)
        relay.mute = True
        assert was_not_sent(shop.pay("bob"))
    relay.mute = False
    assert shop.pay("cem").status == "done"
    assert shop.paid() == ["ada", "cem"]


def test_a_server_that_never_greets_is_given_up_on(payments, relay, no_upkeep):
    relay.mute = True
    assert was_not_sent(payments(f"{relay.url}&connect_timeout=2").pay("ada"))
    relay.mute = False


def test_connections_that_the_server_has_ended_are_replaced(payments, postgres, no_upkeep):
    shop = payments(f"{postgres.new_schema()}&application_name=ended")
    end = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'ended'"
    shop.during = lambda to: postgres.execute(end)
    outcome = shop.pay("ada")
    assert outcome.value == [[True]]
    assert shop.states() == {outcome.operation_id: "done"}


@pytest.mark.parametrize("error", [-3600, 3600])
def test_the_servers_clock_decides(payments, postgres, monkeypatch, no_upkeep, error):
    shop, real, steady = payments(postgres.new_schema()), time.time, time.monotonic
    shop.pay("ada")
    monkeypatch.setattr(time, "time", lambda: real() + error)
    monkeypatch.setattr(time, "monotonic", lambda: steady() + error)
    before = real()
    shop.pay("bob")
    (sent,) = shop.guard._runtime.journal.store.query("SELECT sent FROM callward_operations ORDER BY seq")[-1]
    assert before - 1 <= sent <= real()


def test_the_databases_own_settings_cannot_weaken_the_journal(payments, postgres):
    url = postgres.new_database("TEMPLATE template0 ENCODING LATIN1")
    name = url.rpartition("/")[2]
    for setting in ("default_transaction_isolation = 'repeatable read'", "synchronous_commit = off"):
        postgres.execute(f"ALTER DATABASE {name} SET {setting}")
    shops = [payments(url) for _ in range(4)]
    shops[0].pay("😀")
    spy = """CREATE TABLE seen (setting TEXT);
        CREATE FUNCTION spy() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN INSERT INTO seen VALUES (current_setting('synchronous_commit')); RETURN NULL; END $$;
        CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON callward_operations INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION spy()"""
    postgres.execute(spy, name)
    with ThreadPoolExecutor(4) as pool:
        said = pool.map(lambda shop: {shop.pay(str(number)).status for number in range(25)}, shops)
    assert list(said) == [{"done"}] * 4
    assert len(shops[0].paid()) == 26
    assert postgres.execute("SELECT DISTINCT setting FROM seen", name) == [("on",)]


def test_a_repeat_is_seen_under_a_collation_that_sorts_digits_as_numbers_and_after_letters(payments, postgres):
    shop = payments(postgres.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da-u-kn-kr-latn-digit'"))
    caller = Caller("u-1", conversation="c-1")
    for number in range(20):
        said = [shop.guard.call("pay", {"to": str(number)}, caller, call_id=id).status for id in "ab"]
        assert said == ["done", "awaiting_approval"]


def test_a_read_only_database_stops_writes(payments, postgres):
    url = postgres.new_schema()
    payments(url).pay("ada")
    shop = payments(f"{url}%20-cdefault_transaction_read_only%3Don")
    assert was_not_sent(shop.pay("bob"))
    assert shop.pay("ada").replayed
    assert shop.paid() == ["ada"]


def test_a_role_that_may_not_create_anything_can_use_a_journal_that_exists(payments, postgres):
    url = postgres.new_database()
    payments(url).pay("ada")
    grant = "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO clerk"
    postgres.execute(f"CREATE ROLE clerk LOGIN PASSWORD '{PASSWORD}'; {grant}", url.rpartition("/")[2])
    assert payments(url.replace("callward:", "clerk:")).pay("bob").status == "done"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://callward:HUSH@127.0.0.1:{port}/postgres",
        "postgres://callward@127.0.0.1:{port}/postgres?password=HUSH",
        "postgresql://callward:HUSH@127.0.0.1:{closed}/postgres",
        "postgresql://callward:HUSH%zz@127.0.0.1:{port}/postgres",
        "postgresql://callward:HUSH@HUSH@127.0.0.1:{port}/postgres",
        "postgresql://127.0.0.1:HUSH/HUSH@127.0.0.1:{port}/postgres",
        "postgresql://callward:HUSH@127.0.0.1:{port}/postgres?nonsense=1",
    ],
)
def test_no_message_holds_the_password(postgres, url, caplog):
    address, guard = url.format(port=postgres.port, closed=free_port()), None
    with pytest.raises((JournalError, ContractError)) as failure:
        guard = Guard("shop", journal=address)
        guard.pending()
    assert failure.value.__context__ is None or isinstance(failure.value.__context__, JournalError)
    assert "HUSH" not in "".join(traceback.format_exception(failure.value)) + caplog.text
    assert guard is None or guard._runtime.journal.address.startswith("postgresql://callward@127.0.0.1:")


def test_a_missing_extra_names_its_install_command():
    code = "import sys; sys.modules['psycopg'] = None; import callward; callward.Guard('a', journal='postgresql://')"
    assert (
        'pip install ".[postgres]"' in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr.decode()
    )
