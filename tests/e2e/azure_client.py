"""Checks the Azure model, and what trueup sends to it, with Microsoft's own client.

azure_client.py lifecycle URL   drives a cluster at URL, and prints what it saw as JSON
azure_client.py bodies FILE     loads a JSON list of [model, body], and prints what is unknown as JSON
"""

import json
import sys
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from azure.core.exceptions import HttpResponseError
from azure.core.pipeline.policies import HeadersPolicy
from azure.mgmt.containerservice import ContainerServiceClient, models

GROUP, CLUSTER = "outside", "client"


def connect(url: str) -> Any:
    """The client's own sign-in insists on TLS, so the token goes in as a header."""
    form = {
        "grant_type": "client_credentials",
        "client_id": "client",
        "client_secret": "dummy",
        "scope": f"{url}/.default",
    }
    with urllib.request.urlopen(
        f"{url}/tenant/oauth2/v2.0/token", urllib.parse.urlencode(form).encode()
    ) as reply:
        bearer = HeadersPolicy({"Authorization": f"Bearer {json.load(reply)['access_token']}"})
    unused: Any = object()
    return ContainerServiceClient(unused, "microsoft", base_url=url, authentication_policy=bearer)


def unknowns(value: Any, path: str) -> Iterator[str]:
    """Models keep whatever they are given, so each member is held against the declared ones."""
    if hasattr(value, "_attr_to_rest_field"):
        attributes = {field._rest_name: name for name, field in value._attr_to_rest_field.items()}
        for member in value:
            if member not in attributes:
                yield f"{path}.{member}"
                continue
            loaded = getattr(value, attributes[member])
            if type(loaded) is str and "_models." in annotation(value, attributes[member]):
                yield f"{path}.{member}={loaded}"
            yield from unknowns(loaded, f"{path}.{member}")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from unknowns(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from unknowns(item, path)


def annotation(model: Any, attribute: str) -> str:
    """Text that names one of the package's types is an enum's, and stays `str` if it is not a member."""
    return "".join(
        str(vars(base).get("__annotations__", {}).get(attribute, "")) for base in type(model).__mro__
    )


def lifecycle(url: str) -> dict[str, Any]:
    client = connect(url)
    clusters, pools = client.managed_clusters, client.agent_pools
    declared = models.ManagedCluster(
        location="westeurope",
        identity=models.ManagedClusterIdentity(type="SystemAssigned"),
        properties=models.ManagedClusterProperties(
            dns_prefix=CLUSTER,
            agent_pool_profiles=[
                models.ManagedClusterAgentPoolProfile(name="system", mode="System", count=1)
            ],
        ),
    )
    spot = models.AgentPool({"properties": {"scaleSetPriority": "Spot", "count": 2}})

    created = clusters.begin_create_or_update(GROUP, CLUSTER, declared).result()
    pool = pools.begin_create_or_update(GROUP, CLUSTER, "spot", spot).result()
    clusters.begin_update_tags(GROUP, CLUSTER, models.TagsObject(tags={"team": "data"})).result()
    read = clusters.get(GROUP, CLUSTER)
    credentials = clusters.list_cluster_user_credentials(GROUP, CLUSTER)
    seen = {
        "states": [created.properties.provisioning_state, pool.properties.provisioning_state],
        "tags": read.tags,
        "clusters": [cluster.name for cluster in clusters.list()],
        "pools": [listed.name for listed in pools.list(GROUP, CLUSTER)],
        "kubeconfig": credentials.kubeconfigs[0].value.decode().splitlines()[0],
        "unknown": [*unknowns(read, "cluster"), *unknowns(pool, "pool")],
    }
    pools.begin_delete(GROUP, CLUSTER, "spot").result()
    seen["pools_left"] = [listed.name for listed in pools.list(GROUP, CLUSTER)]
    clusters.begin_delete(GROUP, CLUSTER).result()
    try:
        clusters.get(GROUP, CLUSTER)
    except HttpResponseError as error:
        seen["after_delete"] = error.error and error.error.code
    return seen


def bodies(file: str) -> list[str]:
    pairs = json.loads(Path(file).read_text(encoding="utf-8"))
    return [unknown for model, body in pairs for unknown in unknowns(getattr(models, model)(body), model)]


if __name__ == "__main__":
    command, argument = sys.argv[1:]
    print(json.dumps(lifecycle(argument) if command == "lifecycle" else bodies(argument)))
