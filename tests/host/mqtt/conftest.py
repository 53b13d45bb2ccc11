import pytest
from brokers import Broker


@pytest.fixture
def broker(program, tmp_path, monkeypatch):
    monkeypatch.delenv("ISAPCA_MQTT_PASSWORD", raising=False)
    monkeypatch.delenv("ISAPCA_WIFI_PASSWORD", raising=False)
    broker = Broker(program, tmp_path)
    yield broker
    broker.stop()
