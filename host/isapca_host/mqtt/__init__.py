"""Scores, events and models to an MQTT broker. docs/mqtt.md lists the topics and payloads."""

from isapca_host.mqtt.publisher import Publisher

__all__ = ["Publisher"]
