"""The messages and calls of proto/."""

import re
import tempfile
from pathlib import Path

import grpc_tools
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet
from grpc_tools import protoc


def _enum(scope, enum):
    for value in enum.value:
        yield f"{scope}.{enum.name}.{value.name} = {value.number}"


def _field_type(field):
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    label = {field.LABEL_REPEATED: "repeated ", field.LABEL_REQUIRED: "required "}
    return label.get(field.label, "") + (field.type_name[1:] or scalar)


def _message(scope, message):
    name = f"{scope}.{message.name}"
    yield name
    for field in message.field:
        line = f"{name}.{field.name} = {field.number}: {_field_type(field)}"
        if field.proto3_optional:
            line += ", optional"
        elif field.HasField("oneof_index"):
            line += f", one of {message.oneof_decl[field.oneof_index].name}"
        yield line
    for nested in message.nested_type:
        yield from _message(name, nested)
    for enum in message.enum_type:
        yield from _enum(name, enum)


def _service(scope, service):
    for method in service.method:
        takes = "stream " * method.client_streaming + method.input_type[1:]
        gives = "stream " * method.server_streaming + method.output_type[1:]
        yield f"{scope}.{service.name}/{method.name}({takes}): {gives}"


def protobuf(root):
    folder = root / "proto"
    names = [path.name for path in folder.glob("*.proto")]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "descriptors")
        standard = Path(grpc_tools.__file__).parent / "_proto"
        assert protoc.main(["protoc", f"-I{folder}", f"-I{standard}", f"-o{out}", *names]) == 0
        files = FileDescriptorSet.FromString(out.read_bytes()).file
    for file in files:
        for message in file.message_type:
            yield from _message(file.package, message)
        for enum in file.enum_type:
            yield from _enum(file.package, enum)
        for service in file.service:
            yield from _service(file.package, service)


def thrift(root):
    for path in (root / "proto").glob("*.thrift"):
        text = re.sub("//.*", "", path.read_text())
        for name, body in re.findall(r"(?:struct|enum) (\w+) \{(.*?)\}", text, re.DOTALL):
            yield name
            yield from (f"{name} {line.strip(' ,;')}" for line in body.splitlines() if line.strip())
    for path in (root / "src/net/thrift").glob("*.cc"):
        yield from re.findall(r'"(RPC_\w+)"', path.read_text())
