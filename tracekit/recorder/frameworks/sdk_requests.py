"""What the openai and anthropic SDKs share: both build every request in `BaseClient._build_request`."""

from collections.abc import Mapping
from typing import Any

from tracekit.recorder import offers
from tracekit.recorder.frameworks import preload
from tracekit.recorder.model_requests import contract_url
from tracekit.recorder.patching import Hook, around


def check_requests(base_client: type) -> None:
    preload("anyio._backends._asyncio", "encodings.idna", "httpcore2", "truststore")

    @around(base_client, "_build_request")
    def build_request(original: Hook, self: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(options.json_data, Mapping):
            offers.check_request({**options.json_data, **(options.extra_json or {})})
        request = original(self, options, *args, **kwargs)
        request.url = type(request.url)(contract_url(str(request.url)))
        return request
