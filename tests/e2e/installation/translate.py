"""Prints template.yaml as CloudFormation has it after SAM's transform, for the given parameters."""

import json
import sys
from pathlib import Path
from typing import Any

from ministack.services.cloudformation import engine


def main() -> None:
    path, stack_name, given = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
    text = Path(path).read_text(encoding="utf-8").replace("CodeUri: .", "CodeUri: s3://bucket/code.zip")
    template = engine._apply_transforms(engine._parse_template(text))
    provided = [{"Key": key, "Value": value} for key, value in given.items()]
    parameters = engine._resolve_parameters(template, provided)
    attributes = {"Arn": "arn:aws:service:region:account:" + "x" * 128, "QueueName": "queue"}
    made = {name: {"PhysicalResourceId": name, "Attributes": attributes} for name in template["Resources"]}
    conditions: dict[str, bool] = {}

    def resolve(value: Any) -> Any:
        return engine._resolve_refs(value, made, parameters, conditions, {}, stack_name, stack_name)

    # A condition may refer to one further down, so the second round is the one that counts.
    for name, condition in [*template["Conditions"].items()] * 2:
        conditions[name] = resolve(condition)
    resources = {
        name: {**resolve(resource), "Needs": sorted(engine._extract_deps(resource, set(made)))}
        for name, resource in template["Resources"].items()
        if conditions.get(resource.get("Condition"), True)
    }
    json.dump({"Translated": template, "Resources": resources}, sys.stdout)


if __name__ == "__main__":
    main()
