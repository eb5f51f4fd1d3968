"""The monitoring files in deploy/, and the programs that read them."""

import json
import os
import shutil

import pytest
import yaml

from tests.support.processes import ROOT

CONFIG_FILE = ROOT / "deploy/prometheus/prometheus.yml"
RULES_FILE = ROOT / "deploy/prometheus/rules.yml"
RULES = [rule for g in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in g["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}
PANELS = json.loads((ROOT / "deploy/grafana/woodfrog.json").read_text())["panels"]


def program(name):
    if found := shutil.which(name):
        return found
    missing = f"{name} is not installed (Debian: apt-get install prometheus)"
    return pytest.fail(missing) if os.environ.get("CI") == "true" else pytest.skip(missing)
