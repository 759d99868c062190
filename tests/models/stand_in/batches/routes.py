"""Which calls are for a batch service, and for which."""

import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.models.stand_in.batches import anthropic, gemini, openai
from tests.models.stand_in.exchange import BadRequestError, Fail


@dataclass(frozen=True)
class Call:
    method: str
    target: str
    headers: dict
    data: bytes

    @property
    def route(self):
        """The method, and then the parts of the path. Gemini's verb after a colon is one."""
        return [self.method, *urlsplit(self.target).path.replace(":", "/").strip("/").split("/")]

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))

    @property
    def is_for_batches(self):
        return bool({"batches", "files", "batchGenerateContent"} & set(self.route))


async def answer(call, batches, refusals):
    batches.calls.append(call)
    if batches.script:
        return batches.script.popleft()
    service = (
        gemini if "v1beta" in call.route else anthropic if "messages" in call.route else openai
    )
    try:
        reply = await service.serve(call, batches)
    except BadRequestError as error:
        if error.status != 404:
            refusals.append(str(error))
        return Fail(error.status, str(error), "invalid_request_error")
    return json.dumps(reply).encode() if isinstance(reply, dict) else reply
