"""Offline blocks put off loading certificates, and every connection is checked as before."""

import asyncio
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx2
import pytest
import trustme

import jevsim

# The method of the class, which does not make a context load what it has put off.
loaded = ssl.SSLContext.cert_store_stats


@pytest.fixture
def no_certificates():
    """Undo the fixture of this name that keeps the other tests from loading any."""


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    certificate.configure_cert(context)
    with HTTPServer(("127.0.0.1", 0), Hello) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
            thread.join()


@pytest.fixture
def authority(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return authority


def waiting_context(path):
    ssl.create_default_context(cafile=path)
    context = ssl.create_default_context(cafile=path)
    assert loaded(context)["x509"] == 0
    return context


def get(url, context):
    with httpx2.Client(verify=context, trust_env=False) as client:
        return client.get(url).status_code


def get_async(url, context):
    async def main():
        async with httpx2.AsyncClient(verify=context, trust_env=False) as client:
            return (await client.get(url)).status_code

    return asyncio.run(main())


@pytest.mark.parametrize("send", [get, get_async])
def test_a_good_certificate_passes_and_bad_ones_fail(authority, tmp_path, send):
    bad = [trustme.CA().issue_cert("127.0.0.1"), authority.issue_cert("other.test")]
    with jevsim.use("simulated"):
        with serving(authority.issue_cert("127.0.0.1")) as url:
            assert send(url, waiting_context(tmp_path / "ca.pem")) == 204
        for certificate in bad:
            with serving(certificate) as url, pytest.raises(httpx2.ConnectError, match="VERIFY"):
                send(url, waiting_context(tmp_path / "ca.pem"))


def test_a_client_that_outlives_the_block_trusts_what_the_file_held(authority, tmp_path):
    with jevsim.use("simulated"):
        contexts = [waiting_context(tmp_path / "ca.pem") for _ in range(3)]
    other = trustme.CA()
    other.cert_pem.write_to_path(tmp_path / "ca.pem")
    with serving(authority.issue_cert("127.0.0.1")) as url:
        assert get(url, contexts[0]) == 204
    with serving(other.issue_cert("127.0.0.1")) as url, pytest.raises(httpx2.ConnectError):
        get(url, contexts[1])
    assert len(contexts[2].get_ca_certs()) == 1


def test_a_missing_or_damaged_file_raises_at_once(authority, tmp_path):
    path = tmp_path / "ca.pem"
    with jevsim.use("simulated"):
        waiting_context(path)
        path.write_bytes(path.read_bytes().replace(b"MII", b"AAA", 1))
        for _ in range(2):
            with pytest.raises(ssl.SSLError):
                ssl.create_default_context(cafile=path)
        path.unlink()
        with pytest.raises(FileNotFoundError):
            ssl.create_default_context(cafile=path)


def test_a_second_bundle_adds_to_the_first(authority, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    with jevsim.use("simulated"):
        waiting_context(tmp_path / "other.pem")
        context = waiting_context(tmp_path / "ca.pem")
        context.load_verify_locations(tmp_path / "other.pem")
    assert context.cert_store_stats()["x509"] == 2


def test_a_live_block_loads_at_once(authority, tmp_path):
    with jevsim.use("simulated"):
        waiting_context(tmp_path / "ca.pem")
    with jevsim.use("live"):
        assert loaded(ssl.create_default_context(cafile=tmp_path / "ca.pem"))["x509"] == 1
