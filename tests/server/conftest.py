import httpx
import pytest

from auricle.client.client import Client
from tests.servers import TOKEN


@pytest.fixture
def http(server):
    with httpx.Client(base_url=server.url, timeout=300, trust_env=False) as http:
        yield http


@pytest.fixture
def client(server):
    with Client(server.url, token=TOKEN, retries=0) as client:
        yield client
