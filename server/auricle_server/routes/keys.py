"""The routes that manage keys."""

from fastapi import APIRouter, Depends, Request

from auricle.api.replies import Grant, KeyList, NewKey
from auricle_server.auth import REQUIRED, Gate
from auricle_server.request.uploads import json_body, openapi_json
from auricle_server.service import Service


def key_routes(service: Service, gate: Gate) -> APIRouter:
    router = APIRouter(prefix="/keys", tags=["keys"], dependencies=[Depends(gate.admin)])

    @router.post("", status_code=201, openapi_extra=openapi_json(Grant) | REQUIRED)
    async def add_key(request: Request) -> NewKey:
        """Make a key, which is shown only this once. The first one turns keys on for good."""
        grant = await json_body(request, Grant)
        return await service.call(lambda runtime: runtime.store.keys.add(grant))

    @router.get("", openapi_extra=REQUIRED)
    async def list_keys() -> KeyList:
        """Every key, revoked ones too, without its secret."""
        ring = await service.call(lambda runtime: runtime.store.keys.current())
        return KeyList(keys=list(ring.by_name.values()))

    @router.delete("/{name}", status_code=204, openapi_extra=REQUIRED)
    async def revoke_key(name: str) -> None:
        """Refuse a key from now on, on every server that shares the store."""
        await service.call(lambda runtime: runtime.store.keys.revoke(name))

    return router
