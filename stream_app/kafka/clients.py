"""The `[kafka]` settings, as each of the two client libraries spells them.

aiokafka carries the records. librdkafka does what aiokafka cannot, such as reading topic IDs.
"""

import ssl
from typing import Any

from stream_app.config import ConfigError, Kafka

CLIENT_ID = "dirichlet-stream"


def librdkafka_settings(kafka: Kafka) -> dict[str, Any]:
    settings = {
        "bootstrap.servers": ",".join(kafka.servers),
        "client.id": CLIENT_ID,
        "security.protocol": kafka.protocol,
        "sasl.mechanism": kafka.sasl_mechanism if kafka.uses_sasl else None,
        "sasl.username": kafka.sasl_username,
        "sasl.password": kafka.sasl_password,
        "ssl.ca.location": kafka.ssl_ca_file,
        "ssl.certificate.location": kafka.ssl_cert_file,
        "ssl.key.location": kafka.ssl_key_file,
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 1000,
        "log_level": 0,  # it would write to standard error by itself
    }
    return {name: value for name, value in settings.items() if value is not None}


def aiokafka_settings(kafka: Kafka) -> dict[str, Any]:
    return {
        "bootstrap_servers": kafka.servers,
        "client_id": CLIENT_ID,
        "security_protocol": kafka.protocol,
        "sasl_mechanism": kafka.sasl_mechanism,
        "sasl_plain_username": kafka.sasl_username,
        "sasl_plain_password": kafka.sasl_password,
        "ssl_context": _tls(kafka) if kafka.uses_tls else None,
    }


def _tls(kafka: Kafka) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=kafka.ssl_ca_file)
        if kafka.ssl_cert_file:
            # The empty password keeps OpenSSL from asking for one on the terminal.
            context.load_cert_chain(kafka.ssl_cert_file, kafka.ssl_key_file, password="")
    except OSError as error:
        raise ConfigError(
            "kafka.ssl_ca_file, ssl_cert_file or ssl_key_file: expected PEM files and an "
            f"unencrypted key ({error})."
        ) from None
    return context
