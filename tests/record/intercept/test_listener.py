import errno
import sys
import threading
from types import SimpleNamespace

import pytest

from jevsim.record.intercept.children import channel


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has sandboxes without loopback")
def test_a_listener_closes_where_loopback_is_down(monkeypatch):
    waiting = threading.Event()
    wait = channel.wait
    monkeypatch.setattr(channel, "wait", lambda sockets: (waiting.set(), wait(sockets)))
    listener = channel.Listener(0, lambda: None)
    listener.start()
    waiting.wait()
    unreachable = SimpleNamespace(connect_ex=lambda _: errno.ENETUNREACH, close=lambda: None)
    monkeypatch.setattr(channel, "_new_socket", lambda: unreachable)
    closing = threading.Thread(target=listener.close, daemon=True)
    closing.start()
    closing.join(10)
    assert not closing.is_alive()
