"""The real console behind a real nginx with TLS, and a real OpenID Connect provider. All listen on 127.0.0.1."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2

from tests.conftest import _require as require
from tests.support.certificates import server_context
from tests.support.console import serving
from tests.support.postgres import free_port
from tests.support.waiting import eventually

OPERATOR = {"groups": ["staff", "support"]}
ACCOUNTS = {
    "mira": {**OPERATOR, "name": "Mira Aydın", "org": "acme", "role": "manager"},
    "clerk": {**OPERATOR, "org": "acme", "role": "clerk"},
    "brief": {**OPERATOR, "org": "acme", "role": "manager", "lasts": 12},
    "rival": {**OPERATOR, "org": "globex", "role": "manager"},
    "no-tenant": {**OPERATOR, "role": "manager"},
    "no-operator": {"groups": ["support-fans"], "org": "acme", "role": "manager"},
}
NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path a; uwsgi_temp_path b; scgi_temp_path c;
  server {{
    listen 127.0.0.1:{port} ssl; ssl_certificate both.pem; ssl_certificate_key both.pem;
    location / {{ proxy_pass http://127.0.0.1:{behind}; proxy_set_header Host $http_host; }}
  }}
}}"""


class Team:
    def __init__(self, folder, stack, *options):
        nginx = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        packages = Path(os.environ.get("CALLWARD_TEST_OIDC", Path.home() / ".cache/callward-tests/oidc"))
        require(nginx, "nginx")
        require(shutil.which("node") and (packages / "node_modules").exists(), "oidc-provider (.ci/install-console)")
        port = free_port()
        self.origin, self._stack = f"https://127.0.0.1:{port}", stack
        client = {"client_id": "console", "client_secret": "s3cret", "redirect_uris": [f"{self.origin}/signed-in"]}
        setup = json.dumps({"folder": str(packages), "client": client, "accounts": ACCOUNTS})
        provider = stack.enter_context(_running("node", Path(__file__).with_name("provider.mjs"), setup))
        self.issuer = next(line.split()[1] for line in provider.stdout if line.startswith("issuer "))
        options += ("--url", self.origin, "--issuer", self.issuer, "--client-id", "console", "--scope", "profile")
        options += ("--operators", "groups=support", "--tenant-claim", "org")
        console = stack.enter_context(serving(None, *options, CALLWARD_CLIENT_SECRET="s3cret", NO_PROXY="127.0.0.1"))
        self.behind = next(found[1] for line in console.process.stdout if (found := re.search(r"on \S+:(\d+)", line)))
        server_context(folder / "both.pem")
        self._trust = ssl.create_default_context(cafile=folder / "both.pem")
        (folder / "nginx.conf").write_text(NGINX.format(port=port, behind=self.behind))
        stack.enter_context(_running(nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"))
        eventually(lambda: _listens(port))

    def stranger(self):
        options = {"verify": self._trust, "trust_env": False, "timeout": 60, "follow_redirects": True}
        return self._stack.enter_context(
            httpx2.Client(base_url=self.origin, headers={"Origin": self.origin}, **options)
        )

    def sign_in(self, account):
        """Gives the client, and the page on which it ended."""
        client = self.stranger()
        return client, client.post(client.get("/sign-in").url, data={"account": account})


@contextmanager
def team_console(folder, *options):
    with ExitStack() as stack:
        yield Team(folder, stack, *options)


@contextmanager
def _running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
