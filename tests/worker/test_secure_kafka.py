"""TLS, SASL and ACLs. Beside `KAFKA_BOOTSTRAP`, which must be a super user's, these need:

- `KAFKA_SASL_SSL`, `KAFKA_SSL`: listeners of the same cluster; the second asks for a certificate.
- `KAFKA_TLS_DIR`: a folder with ca.pem, client.pem and client.key.
- `KAFKA_LOGIN`: USER:PASSWORD, valid for PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.

The broker should deny what no ACL allows, and the holder of the certificate be a super user.
"""

import os

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from stream_app.worker.topics import SETTINGS
from tests.harness.dice import STREAM, Dice

pytestmark = pytest.mark.skipif("KAFKA_SASL_SSL" not in os.environ, reason="no secured listener")
USER, _, PASSWORD = os.environ.get("KAFKA_LOGIN", "").partition(":")
FOLDER = os.environ.get("KAFKA_TLS_DIR")


def settings(**kafka):
    given = {
        "brokers": os.environ["KAFKA_SASL_SSL"],
        "ssl_ca_file": f"{FOLDER}/ca.pem",
        "sasl_username": USER,
        "sasl_password": PASSWORD,
    }
    variables = {f"DIRICHLET_KAFKA__{k.upper()}": v for k, v in (given | kafka).items() if v}
    return variables | {"DIRICHLET_LOG__LEVEL": "debug"}


def grant(broker, pattern, rights):
    """Let the user do each (kind of resource, name, operation)."""
    bindings = [
        AclBinding(
            *(kind, name, pattern, f"User:{USER}", "*"),
            *(AclOperation[operation], AclPermissionType.ALLOW),
        )
        for kind, name, operation in rights
    ]
    for answer in broker.admin.create_acls(bindings).values():
        answer.result()


@pytest.fixture
def dice(service):
    service.broker.create_topic(service.topic, 2)
    service.configure(STREAM)
    dice = Dice(service)
    dice.throw(500)
    return dice


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_sasl_over_tls(service, dice, mechanism):
    everything = [(kind, service.id, "ALL") for kind in (ResourceType.TOPIC, ResourceType.GROUP)]
    grant(service.broker, ResourcePatternType.PREFIXED, everything)
    environment = settings(sasl_mechanism=mechanism)
    checked = service.run("check", environment=environment)
    assert "500 of the latest 500" in checked.stdout
    dice.check(worker := service.start(environment=environment))
    worker.stop()
    assert PASSWORD not in worker.log + checked.stdout + checked.stderr


def test_mutual_tls(service, dice):
    anonymous = {"brokers": os.environ["KAFKA_SSL"], "sasl_username": "", "sasl_password": ""}
    assert service.run("check", environment=settings(**anonymous)).returncode == 1
    files = {"ssl_cert_file": f"{FOLDER}/client.pem", "ssl_key_file": f"{FOLDER}/client.key"}
    dice.check(service.start(environment=settings(**anonymous, **files)))


@pytest.mark.parametrize(
    ("change", "words"),
    [({"sasl_password": "wrong-one"}, "uthentication"), ({"ssl_ca_file": ""}, "certificate")],
)
def test_a_wrong_password_or_an_unknown_authority_is_one_message(service, dice, change, words):
    worker = service.start(environment=settings(**change))
    assert worker.exit_code() == 1
    assert worker.log.count("\n") == 1 and words in worker.log
    assert "wrong-one" not in worker.log and PASSWORD not in worker.log


def test_topics_made_in_advance_need_only_the_documented_acls(service, dice):
    rights = {service.topic: ["READ"]}
    for role, wanted in SETTINGS.items():
        name = f"{service.id}.dice.{role.replace('_', '-')}"
        service.broker.create_topic(name, 2, **wanted)
        rights[name] = ["WRITE", "DESCRIBE_CONFIGS"] + ["READ"] * (role != "dead_letters")
    rights[f"{service.id}.dice.batches"].append("DELETE")
    grants = [(ResourceType.TOPIC, name, op) for name, ops in rights.items() for op in ops]
    grants.append((ResourceType.GROUP, service.id, "READ"))
    grant(service.broker, ResourcePatternType.LITERAL, grants)
    dice.check(worker := service.start(environment=settings()))
    worker.stop()
    assert "cannot" not in worker.log
    assert service.broker.read(f"{service.id}.dice.batches") == []
    assert "has no gap" in service.run("reset", "--accept-gap", environment=settings()).stdout
    assert service.run("reset", "--rebuild", environment=settings()).returncode == 0
