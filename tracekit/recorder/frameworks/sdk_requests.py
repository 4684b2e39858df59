"""What the openai and anthropic SDKs share: both build every request in `BaseClient._build_request`."""

import os
import re
from collections.abc import Mapping
from typing import Any

from tracekit.recorder import offers
from tracekit.recorder.frameworks import preload
from tracekit.recorder.patching import Hook, around
from tracekit_replay.protocol import MODEL_URL_VARIABLE


def check_requests(base_client: type) -> None:
    preload("anyio._backends._asyncio", "encodings.idna", "httpcore2", "truststore")

    @around(base_client, "_build_request")
    def build_request(original: Hook, self: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(options.json_data, Mapping):
            offers.check_request({**options.json_data, **(options.extra_json or {})})
        request = original(self, options, *args, **kwargs)
        # In contract mode, a client with an address of its own must not reach its model either.
        if recorded_model := os.environ.get(MODEL_URL_VARIABLE):
            api = re.search(r"chat/completions$|[^/]*$", request.url.path)
            request.url = type(request.url)(f"{recorded_model}/v1/{api and api[0]}")
        return request
