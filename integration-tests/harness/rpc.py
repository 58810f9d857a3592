"""Calling any of Noctua's methods, with messages as JSON."""

import subprocess
from functools import cache
from typing import Any

import grpc
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from .processes import ROOT


@cache
def methods() -> dict[str, MethodDescriptor]:
    """Every method in `proto/`, by its name alone."""
    build = ["buf", "build", "--as-file-descriptor-set", "--output=-"]
    pool = DescriptorPool()
    found: dict[str, MethodDescriptor] = {}
    for file in FileDescriptorSet.FromString(
        subprocess.check_output(build, cwd=ROOT)
    ).file:
        pool.Add(file)
        for service in pool.FindFileByName(file.name).services_by_name.values():
            found |= {method.name: method for method in service.methods}
    return found


def encode(name: str, request: Any) -> bytes:
    message = message_factory.GetMessageClass(methods()[name].input_type)()
    return bytes(json_format.ParseDict(request or {}, message).SerializeToString())


def call(
    channel: grpc.Channel,
    name: str,
    request: Any = None,
    token: str = "",
    timeout: float = 60,
) -> list[Any]:
    """Each message of the answer."""
    method = methods()[name]
    message = encode(name, request)
    received = message_factory.GetMessageClass(method.output_type)
    path = f"/{method.containing_service.full_name}/{name}"
    metadata = (("authorization", f"Bearer {token}"),) if token else ()
    stub: Any = channel.unary_stream(path)
    answers = stub(message, metadata=metadata, timeout=timeout)
    return [
        json_format.MessageToDict(received.FromString(answer)) for answer in answers
    ]


def code(channel: grpc.Channel, name: str, request: Any = None, token: str = "") -> str:
    """How a call ends, within two seconds."""
    try:
        call(channel, name, request, token, timeout=2)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def dial(
    url: str, ca: bytes = b"", cert: bytes | None = None, key: bytes | None = None
) -> grpc.Channel:
    address = url.split("://")[1]
    options = [
        ("grpc.max_reconnect_backoff_ms", 200),
        ("grpc.use_local_subchannel_pool", 1),
    ]
    if not ca:
        return grpc.insecure_channel(address, options)
    return grpc.secure_channel(
        address, grpc.ssl_channel_credentials(ca, key, cert), options
    )
