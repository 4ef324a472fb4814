"""Adds two keys to those of hooks.py, and with their first use a model table in memory. LiteLLM's own database needs Prisma."""

import json
from types import SimpleNamespace

import hooks
from fastapi import Request
from litellm.proxy._types import LitellmUserRoles, UserAPIKeyAuth
from litellm.proxy.common_utils.encrypt_decrypt_utils import encrypt_value_helper
from pydantic import BaseModel

ROLES = {"sk-live-admin": LitellmUserRoles.PROXY_ADMIN, "sk-live-viewer": LitellmUserRoles.PROXY_ADMIN_VIEW_ONLY}
PARAMS = {"model": "hosted_vllm/acme/chat-stored", "api_key": "unused", "mock_response": "an answer", "merge_reasoning_content_in_choices": True}


class Row(BaseModel):
    model_id: str
    model_name: str
    litellm_params: dict
    model_info: dict


class Table:
    row = None

    async def find_many(self):
        return [self.row.model_copy(deep=True)]

    async def find_unique(self, where):
        return self.row if where["model_id"] == self.row.model_id else None

    async def update(self, where, data):
        self.row = self.row.model_copy(update={key: json.loads(data[key]) for key in ("litellm_params", "model_info")})
        return self.row


async def nothing(**_):
    return None


table = Table()
database = SimpleNamespace(db=SimpleNamespace(litellm_proxymodeltable=table), get_generic_data=nothing)


async def authenticate(request: Request, api_key: str):
    from litellm.proxy import proxy_server

    # Only updates see the database, so that nothing else asks it for other tables.
    updating = request.method == "PATCH"
    proxy_server.prisma_client, proxy_server.store_model_in_db = database if updating else None, updating
    if api_key not in ROLES:
        return await hooks.authenticate(request, api_key)
    if table.row is None:
        params = {key: encrypt_value_helper(value) for key, value in PARAMS.items()}
        table.row = Row(model_id="stored-1", model_name="stored", litellm_params=params, model_info={"id": "stored-1"})
        await proxy_server.proxy_config._update_llm_router(await table.find_many(), proxy_server.proxy_logging_obj)
    return UserAPIKeyAuth(api_key=api_key, user_role=ROLES[api_key])
