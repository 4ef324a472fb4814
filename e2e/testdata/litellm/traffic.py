"""What the traffic test needs of a proxy: many teams, the spend callback, a guardrail and a switch for message logging."""

import gc

import litellm
from fastapi import HTTPException, Request
from litellm.integrations.custom_guardrail import CustomGuardrail
from litellm.proxy import proxy_server
from litellm.proxy.hooks.proxy_track_cost_callback import _ProxyDBLogger
from litellm.proxy.utils import hash_token

import hooks


async def authenticate(request: Request, api_key: str):
    """Admits sk-team-NAME as a key of the team NAME. A comma and a tag after that give the key this tag."""
    key = await hooks.authenticate(request, hooks.KEY)
    if api_key != hooks.KEY:
        team, *tags = api_key.removeprefix("sk-team-").split(",")
        key.team_id = key.team_alias = key.key_alias = team
        key.api_key = key.token = hash_token(api_key)
        key.metadata = {"tags": tags} if tags else {}
    return key


def track_costs():
    """A proxy with teams has a database, and then this callback, which writes the batch_write_to_db span."""
    litellm.logging_callback_manager.add_litellm_callback(_ProxyDBLogger())
    litellm.logging_callback_manager.add_litellm_async_success_callback(_ProxyDBLogger())


proxy_server.cost_tracking = track_costs

# A full collection stalls the proxy for longer than a transcription's two spans may end apart.
gc.freeze()


class RefuseAnswers(CustomGuardrail):
    async def async_post_call_success_hook(self, data, user_api_key_dict, response):
        raise HTTPException(status_code=400, detail={"error": "the answer is not allowed"})


@proxy_server.app.post("/turn_off_message_logging")
async def turn_off_message_logging():
    """Does what the setting of that name does, and saves starting another proxy."""
    litellm.turn_off_message_logging = True
