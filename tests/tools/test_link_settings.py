# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""How sefa-link reads settings, as people type them. test_link.py sees them reach a device."""

import re
import runpy
import subprocess

import pytest

from sefarun.paths import CHECKOUT

PROGRAM = CHECKOUT / "tools/sefa-link"
SEFA_LINK = runpy.run_path(str(PROGRAM))
CONFIG = """\
[eth0]
address = 192.0.2.7
give-up = 15m

[default]
address = auto
give-up = 30
"""
FOR_ETH0 = {"address": "192.0.2.7", "give_up": "900"}


@pytest.fixture
def read(tmp_path):
    def settings(text, netdev="eth0", encoding="utf-8"):
        (tmp_path / "links.conf").write_bytes(text.encode(encoding))
        return SEFA_LINK["read_config"](tmp_path / "links.conf", netdev)

    return settings


@pytest.mark.parametrize(
    ("name", "value", "spellings"),
    [
        ("give_up", "5400", ["5400", "5400s", "90m", "90 MIN", "1.5h", "1h30m", "1 hour 30 mins"]),
        ("give_up", "86400", ["1d", "24 hours", "086400"]),
        ("address", "auto", ["auto", "Auto"]),
        ("address", "192.0.2.7", ["192.0.2.7", "192.0.2.7/24", "::ffff:192.0.2.7"]),
        ("address", "fe80::a", ["FE80:0::A", "[fe80::a]", "fe80::a/64", "fe80::a%eth0"]),
    ],
)
def test_spellings(name, value, spellings):
    assert {SEFA_LINK["PARSERS"][name](text) for text in spellings} == {value}


@pytest.mark.parametrize(
    ("option", "values", "named"),
    [
        ("--give-up", ["", "soon", "-5", "500ms", "1,5h", "1h30", "15:00"], "is not a time"),
        ("--give-up", ["0", "1.5", "25h"], "from 1 s to 1 day"),
        ("--address", ["", "host1", "192.0.2.256", "192.0.2.7:4793"], "neither an IP address"),
        ("--address", ["0.0.0.0", "::", "224.0.0.1", "255.255.255.255"], "of one host"),
    ],
)
def test_wrong_values(option, values, named):
    for value in values:
        command = [PROGRAM, "add", "sefa", "absent0", f"{option}={value}"]
        result = subprocess.run(command, capture_output=True, text=True)
        assert (result.returncode, named in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("add sefa absent0 --config /dev/null", 1, "no netdev absent0"),
        ("add sefa absent0 --config /absent", 1, "cannot read /absent"),
        ("add roce absent0", 2, "sefa|efa"),
        ("add", 2, "usage"),
    ],
)
def test_bad_arguments(arguments, status, named):
    result = subprocess.run([PROGRAM, *arguments.split()], capture_output=True, text=True)
    assert (result.returncode, named in result.stderr) == (status, True), result.stderr


def test_a_netdevs_section_wins_over_the_default(read):
    assert read(CONFIG) == FOR_ETH0
    assert read(CONFIG, "eth1") == {"address": "auto", "give_up": "30"}
    assert read("[eth0]\naddress = auto\n[DEFAULT]\ngive-up = 5")["give_up"] == "5"
    assert read("") == {}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CONFIG.replace("\n", "\r\n"),
        CONFIG.replace("give-up", "    Give_Up"),
        CONFIG.replace(" = ", "=").replace("15m", '"15 min"  # as TCP'),
        "# The cluster's network\n" + CONFIG.replace("[eth0]", "[ eth0 ]"),
        CONFIG + "[eth1]\ngive-up = never\n",
    ],
    ids=["windows", "indented", "quoted", "commented", "a-mistake-elsewhere"],
)
def test_other_ways_to_write_the_file(read, text):
    assert read(text) == FOR_ETH0


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("give-up = 5\n", ":1: [NETDEV] or [default] must come first"),
        ("[absent0]\n\ngive-up 5\n", ":3: 'give-up 5' is not NAME = VALUE"),
        ("[absent0]\nadress = auto\n", "[absent0] adress: there is no such setting"),
        ("[default]\ngive-up = 0\n", "[default] give-up: '0' is not"),
        ("[absent0]\naddress = auto\naddress = auto\n", ":3: address is given twice"),
        ("[absent0]\ngive-up = 5\ngive_up = 6\n", "give_up is given twice"),
        ("[absent0]\n[absent0]\n", ":2: [absent0] is given twice"),
        ("[Absent0]\n", "write [absent0]"),
    ],
)
def test_mistakes_in_the_file(read, text, named):
    with pytest.raises(SEFA_LINK["Failure"], match=re.escape(named)):
        read(text, "absent0")


def test_a_file_in_another_encoding(read):
    with pytest.raises(SEFA_LINK["Failure"], match="not UTF-8"):
        read(CONFIG, encoding="utf-16")
