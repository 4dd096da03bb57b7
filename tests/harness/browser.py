"""Headless Chromium, driven through its DevTools pipe. It can reach nothing but 127.0.0.1."""

import itertools
import json
import shutil
import subprocess
import tempfile
from typing import Any

from harness.cluster import die_with_parent, wait_for

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
OPTIONS = ("--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
           "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
           "--no-sandbox")  # which cannot start as root, as in most containers


class Browser:
    """A context manager with one tab. `problems` gathers uncaught errors and breaches of the page's policy."""

    def __enter__(self) -> "Browser":
        self.profile = tempfile.TemporaryDirectory(prefix="bulkhead-browser-", ignore_cleanup_errors=True)
        # Chromium reads commands from descriptor 3 and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", CHROMIUM, *OPTIONS,
                   f"--user-data-dir={self.profile.name}"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        preexec_fn=die_with_parent)
        self.ids, self.unread, self.tab = itertools.count(1), b"", {}
        self.problems: list[object] = []
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.tab = {"sessionId": self.send("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]}
        self.send("Runtime.enable")
        self.send("Log.enable")
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.communicate()
        self.profile.cleanup()

    def _receive(self) -> dict:
        while b"\0" not in self.unread:
            if not (more := self.process.stdout.read1()):
                raise RuntimeError("Chromium has exited")
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def send(self, method: str, **parameters: object) -> dict:
        command = {"id": next(self.ids), "method": method, "params": parameters, **self.tab}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self._receive()).get("id") != command["id"]:
            event = message.get("params", {})
            if "exceptionDetails" in event or event.get("entry", {}).get("source") == "security":
                self.problems.append(event)
        return message.get("result", {})

    def evaluate(self, script: str) -> Any:
        """None if it throws, or the page is being replaced."""
        return self.send("Runtime.evaluate", expression=script, returnByValue=True).get("result", {}).get("value")

    def texts(self, selector: str) -> list[str]:
        """Of the elements that match and are displayed."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})]"
                             ".filter(node => node.checkVisibility()).map(node => node.textContent)") or []

    def await_texts(self, selector: str) -> list[str]:
        wait_for(selector, lambda: self.texts(selector))
        return self.texts(selector)

    def click(self, selector: str) -> None:
        self.await_texts(selector)
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector: str, text: str) -> None:
        self.await_texts(selector)
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.send("Input.insertText", text=text)
