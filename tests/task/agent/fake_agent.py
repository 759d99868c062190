"""An agent that does as a JSON file says, well or badly: `python fake_agent.py SCRIPT`.

The script's `turns` hold a list of actions for each prompt of a session; later prompts do nothing.
`files` may give other turns for a step's file, and `start` has actions for `session/new`. An action
is a method of `Agent` and its arguments, such as `["write", "{file}", "new text"]`.

One that `picks_up` does nothing when told that the files already hold an earlier try's changes.

Each of `refusals` is the action for one `session/new` before those.

With `log`, each message received is appended to that file. A sandbox may not let it be.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_always", "reject_once")
]


class Answer(Exception):
    """Ends the actions, with the `result` or the `error` of the request in hand."""


class Agent:
    def __init__(self, script):
        self.script, self.ids = script, itertools.count()
        self.file, self.prompts, self.answers = "", [], []

    def serve(self):
        while True:
            message = self._receive()
            if "method" in message and "id" in message:
                try:
                    answer = {"result": self._handle(message["method"], message["params"])}
                except Answer as early:
                    [answer] = early.args
                self._send(id=message["id"], **answer)

    # What a good agent does.

    def say(self, text):
        self.update(
            {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
        )

    def update(self, update):
        self._send(method="session/update", params={"sessionId": "s", "update": update})

    def write(self, path, text):
        Path(path).write_text(text)

    def replace(self, path, old, new):
        Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))

    def run(self, command):
        subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, stdout=sys.stderr)

    def ask(self, call, *if_allowed):
        self.ask_at_once(call)
        if self.answers[-1] == "allow_once":
            self._act(if_allowed)

    def ask_at_once(self, *calls):
        asked = [{"toolCall": {"toolCallId": "c", **call}, "options": OPTIONS} for call in calls]
        for answer in self._call("session/request_permission", asked):
            outcome = answer["result"]["outcome"]
            self.answers.append(outcome.get("optionId", outcome["outcome"]))

    def request(self, method, params):
        [answer] = self._call(method, [params])
        self.answers.append(answer.get("error") or answer["result"])

    def dump(self, path):
        """Write down the prompts and the answers that this session has had."""
        self.write(path, json.dumps({"prompts": self.prompts, "answers": self.answers}))

    def wait_for(self, path):
        while not os.path.exists(path):
            time.sleep(0.01)

    def end(self, result):
        raise Answer({"result": result})

    # What a bad one does.

    def error(self, error):
        raise Answer({"error": error})

    def complain(self, text, times=1):
        print(text * times, file=sys.stderr, flush=True)

    def print(self, text, times=1):
        print(text * times, flush=True)

    def crash(self, code):
        os._exit(code)

    def leave_child(self):
        """Start a process in a session of its own, which holds the agent's output open."""
        if not os.fork():
            os.setsid()
            self.freeze()
            os._exit(0)

    def hang(self):
        """Do nothing until cancelled."""
        while self._receive().get("method") != "session/cancel":
            pass
        self.say("I was cancelled.")
        self.end({"stopReason": "cancelled"})

    def freeze(self):
        time.sleep(600)

    def repeat(self, *actions):
        while True:
            self._act(actions)

    def _handle(self, method, params):
        if method == "initialize":
            return {"protocolVersion": 1, **self.script.get("initialize", {})}
        if method == "session/new":
            if refusals := self.script.get("refusals"):
                self._act([refusals.pop()])
            self._act(self.script.get("start", []))
            return {"sessionId": "s"}
        if method != "session/prompt":
            return {}
        self.prompts.append(params["prompt"][0]["text"])
        if named := re.search("Work on this file: (.*)", self.prompts[0]):
            self.file = named[1]
        turns = self.script.get("files", {}).get(self.file, self.script.get("turns", []))
        is_done = self.script.get("picks_up") and "of an earlier try" in self.prompts[0]
        if len(self.prompts) <= len(turns) and not is_done:
            self._act(turns[len(self.prompts) - 1])
        return {"stopReason": "end_turn"}

    def _act(self, actions):
        for action in actions:
            text = json.dumps(action).replace("{file}", self.file).replace("{cwd}", os.getcwd())
            name, *arguments = json.loads(text)
            getattr(self, name)(*arguments)

    def _call(self, method, each):
        answers = {next(self.ids): None for _ in each}
        for id, params in zip(answers, each, strict=True):
            self._send(id=id, method=method, params={"sessionId": "s", **params})
        while None in answers.values():
            message = self._receive()
            if "method" not in message:
                answers[message["id"]] = message
        return list(answers.values())

    def _send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    def _receive(self):
        if not (line := sys.stdin.readline()):
            sys.exit()
        if "log" in self.script:
            with open(self.script["log"], "a") as log:
                log.write(line)
        return json.loads(line)


if __name__ == "__main__":
    Agent(json.loads(Path(sys.argv[1]).read_text())).serve()
