"""Corium's unmodified Python client, on a locked server."""

import asyncio

import corium
import pytest
from access.locked import WRONG, as_holder, new_token, stamps
from corium import EntityMap, Query, TxBuilder, tempid
from harness.cli import Cli

SKUS = Query.find_collection("?s").where("?e", ":item/sku", "?s")
ONE_ITEM = TxBuilder().entity(EntityMap.with_id(tempid("a")).set("item/sku", "a")).build()


@pytest.mark.parametrize("kind", [corium.RemotePeer, corium.LocalPeer])
def test_a_peer_has_the_rights_of_its_token(server, shop, tmp_path, kind):
    anybody = Cli(tmp_path, "--server", server.address)
    root = as_holder(anybody, new_token(anybody, "root", "--admin", "*"))
    web = new_token(root, "web", "--write", shop.name)
    reader = new_token(root, "reader", "--read", shop.name)
    stranger = new_token(root, "stranger", "--admin", "other")

    async def using(token, work):
        where = f"http://{server.address}"
        peer = await kind.connect(where, database=shop.name, token=token, allow_insecure_token=True)
        try:
            return await work(peer)
        finally:
            await peer.close()

    async def read(peer):
        return list(await (await peer.db()).query(SKUS))

    async def write(peer):
        return (await peer.transact(ONE_ITEM)).basis_t

    assert asyncio.run(using(web, write)) == 1
    assert asyncio.run(using(reader, read)) == ["a"]
    root.run("token", "revoke", "web")
    for token, work, refusal, words in [
        (None, read, corium.AuthenticationError, "needs a token"),
        (WRONG, read, corium.AuthenticationError, "does not know"),
        (web, write, corium.AuthenticationError, "revoked"),
        (stranger, read, corium.PermissionDeniedError, "--read shop"),
        (reader, write, corium.PermissionDeniedError, "--write shop"),
    ]:
        with pytest.raises(refusal, match=words):
            asyncio.run(using(token, work))
    assert stamps(root) == {1: "web"}
