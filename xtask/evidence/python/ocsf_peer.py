"""ocsf-json-schema as a judge of OCSF events.

VERSION FILE   prints a JSON array of complaints for each line of FILE, by that version's schema
"""

import json
import sys
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema


@cache
def validator(version: str, class_uid: int, *profiles: str) -> Draft202012Validator:
    schema = OcsfJsonSchemaEmbedded(get_ocsf_schema(version))
    name = schema.lookup_class_name_from_uid(class_uid)
    return Draft202012Validator(schema.get_class_schema(name, list(profiles)))


def main() -> None:
    version, path = sys.argv[1:]
    for event in map(json.loads, Path(path).read_bytes().splitlines()):
        judge = validator(version, event["class_uid"], *event["metadata"]["profiles"])
        errors = judge.iter_errors(event)
        print(json.dumps([f"{error.json_path}: {error.message}" for error in errors]))


if __name__ == "__main__":
    main()
