"""Records as Confluent's own serializers write them."""

import json

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import (
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
    wrappers_pb2,
)

CONTEXT = SerializationContext("rolls", MessageField.VALUE)
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def _client(registry):
    return SchemaRegistryClient({"url": registry.url})


def avro_record(name="Roll", **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "game", "fields": listed}


def as_avro(registry, schema, events, references=()):
    schema = Schema(json.dumps(schema), "AVRO", list(references))
    serialize = AvroSerializer(_client(registry), schema, conf=BY_TOPIC)
    return [serialize(event, CONTEXT) for event in events]


def as_json_schema(registry, schema, events):
    serialize = JSONSerializer(json.dumps(schema), _client(registry), conf=BY_TOPIC)
    return [serialize(event, CONTEXT) for event in events]


def as_protobuf(registry, files, name, events):
    """`files` are descriptors in text format, as protoc would compile them."""
    pool = descriptor_pool.DescriptorPool()
    for module in (timestamp_pb2, wrappers_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for text in files:
        file = text_format.Parse(text, descriptor_pb2.FileDescriptorProto())
        pool.AddSerializedFile(file.SerializeToString())
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
    serialize = ProtobufSerializer(kind, _client(registry), BY_TOPIC)
    return [serialize(kind(**event), CONTEXT) for event in events]
