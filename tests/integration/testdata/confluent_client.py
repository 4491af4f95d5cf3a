"""Reads or writes a topic with Confluent's own client.

Usage: confluent_client.py read|write avro|json_schema|protobuf BROKERS REGISTRY TOPIC

`read` prints the value of each record of partition 0 as a line of JSON.
`write` produces one order, whose schema refers to a second schema, and then a tombstone.
"""

import json
import sys
from base64 import b64decode
from datetime import datetime, timezone
from decimal import Decimal

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format, timestamp_pb2

action, fmt, brokers, url, topic = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
context = SerializationContext(topic, MessageField.VALUE)


def message_class(name, *files):
    """Stands in for the class that protoc would generate."""
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for file in files:
        pool.AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(name))


def deserializer():
    if fmt == "avro":
        return AvroDeserializer(registry)
    if fmt == "json_schema":
        return JSONDeserializer(None, schema_registry_client=registry)
    # Old records are read with the newest class, as a consumer's would be after an upgrade.
    latest = registry.get_latest_version(topic + "-value", "serialized")
    file = descriptor_pb2.FileDescriptorProto.FromString(b64decode(latest.schema.schema_str))
    parse = ProtobufDeserializer(message_class(file.message_type[0].name, file), schema_registry_client=registry)

    def to_dict(value, ctx):
        message = parse(value, ctx)
        return None if message is None else json_format.MessageToDict(message)

    return to_dict


def read():
    deserialize = deserializer()
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": topic, "enable.auto.commit": False})
    _, end = consumer.get_watermark_offsets(TopicPartition(topic, 0))
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    for record in consumer.consume(end, 60):
        print(json.dumps(deserialize(record.value(), context), default=datetime.isoformat))


def referring_to(name, schema_type, referenced, text):
    registry.register_schema(name, Schema(json.dumps(referenced), schema_type))
    return Schema(json.dumps(text), schema_type, [SchemaReference(name, name, 1)])


def avro_order():
    site = {"type": "record", "name": "Site", "namespace": "acme", "fields": [{"name": "city", "type": "string"}]}
    fields = [
        {"name": "id", "type": "long"},
        {"name": "site", "type": ["null", "acme.Site"]},
        {"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "price", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
    ]
    schema = referring_to("acme.Site", "AVRO", site, {"type": "record", "name": "Order", "fields": fields})
    placed_at = datetime(2024, 5, 1, 9, 30, tzinfo=timezone.utc)
    order = {"id": 2**53 + 1, "site": {"city": "Zürich"}, "placed_at": placed_at, "price": Decimal("19.95")}
    return AvroSerializer(registry, schema)(order, context)


def plain_order():
    return {"id": 2**53 + 1, "site": {"city": "Zürich"}, "placed_at": "2024-05-01T09:30:00Z", "price": 19.95}


def json_schema_order():
    site = {"type": "object", "properties": {"city": {"type": "string"}}}
    order = {"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}, "site": {"$ref": "site.json"}}}
    return JSONSerializer(referring_to("site.json", "JSON", site, order), registry)(plain_order(), context)


def protobuf_order():
    site = """name: "site.proto" syntax: "proto3" package: "acme"
        message_type { name: "Site" field { name: "city" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING } }"""
    # The order is nested in the second message, so that its index is not the abbreviated first.
    order = """name: "order.proto" syntax: "proto3" dependency: ["site.proto", "google/protobuf/timestamp.proto"]
        message_type { name: "Unused" }
        message_type { name: "Shop" nested_type { name: "Order"
            field { name: "id" number: 1 label: LABEL_OPTIONAL type: TYPE_INT64 }
            field { name: "site" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".acme.Site" }
            field { name: "placed_at" number: 3 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
            field { name: "price" number: 4 label: LABEL_OPTIONAL type: TYPE_DOUBLE } } }"""
    cls = message_class("Shop.Order", *(text_format.Parse(t, descriptor_pb2.FileDescriptorProto()) for t in (site, order)))
    return ProtobufSerializer(cls, registry)(json_format.ParseDict(plain_order(), cls()), context)


def write():
    order = {"avro": avro_order, "json_schema": json_schema_order, "protobuf": protobuf_order}[fmt]()
    producer = Producer({"bootstrap.servers": brokers})
    producer.produce(topic, order, "order")
    producer.produce(topic, None, "order")
    if producer.flush(60):
        sys.exit("the broker did not take the records")


{"read": read, "write": write}[action]()
