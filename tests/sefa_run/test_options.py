# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""sefa-run's command line."""

import shlex
from pathlib import Path

import pytest

from sefarun import options
from sefarun.config import Config
from sefarun.shell import Failure


def parse(arguments):
    return options.parse(shlex.split(arguments))


@pytest.fixture(autouse=True)
def _no_default_name(monkeypatch):
    monkeypatch.delenv("SEFA_CLUSTER", raising=False)


@pytest.mark.parametrize(
    ("arguments", "action", "name", "words"),
    [
        ("", "", "", ""),
        ("hostname -s", "", "", "hostname -s"),
        ("-- start", "", "", "start"),
        ("--hosts 3 -- status --hosts 4", "", "", "status --hosts 4"),
        ("git log -- stop", "", "", "git log -- stop"),
        ("--hosts 3 start", "start", "default", ""),
        ("--ipv6 start big --hosts 3", "start", "big", ""),
        ("--name exec start", "start", "exec", ""),
        ("exec -- stop", "exec", "default", "stop"),
        ("exec ls -l", "exec", "default", "ls -l"),
        ("--name a exec --host host2 -- ls -- x", "exec", "a", "ls -- x"),
        ("stop a.1", "stop", "a.1", ""),
    ],
)
def test_actions_are_told_from_commands(arguments, action, name, words):
    given = parse(arguments)
    assert (given.action, given.name, given.command.words) == (action, name, words.split())


def test_options_stand_on_both_sides_of_start():
    config = parse("--ipv6 --fault rnr=1 start big --hosts 3 --fault loss=2").config
    assert (config.ipv6, config.hosts, config.netem) == (True, 3, "")
    assert config.settings == (("fault_rnr", "1"), ("fault_loss", "2"))


def test_the_environment_names_the_cluster(monkeypatch, capsys):
    monkeypatch.setenv("SEFA_CLUSTER", "mine")
    assert (parse("exec true").name, parse("stop other").name) == ("mine", "other")
    monkeypatch.setenv("SEFA_CLUSTER", "../mine")
    with pytest.raises(SystemExit):
        parse("stop")
    assert "SEFA_CLUSTER: '../mine' is not a name" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "texts", "field", "value"),
    [
        ("--type", ["EFA", "efa "], "link_type", "efa"),
        ("--memory", ["1.5G", "1536m", "1.5 GiB", "1.5gb", "1610612736"], "memory", 3 << 29),
        ("--memlock", ["Unlimited", "-1", "infinity"], "memlock", None),
        ("--memlock", ["0", "0K"], "memlock", 0),
        ("--kernel", ["RT"], "kernel", "rt"),
        ("--root", ["Debian13"], "root", "debian13"),
        ("--fault", ["loss=5%", "Loss = 5 %", "loss=5"], "settings", (("fault_loss", "5"),)),
        ("--netem", ["LOSS 1 %, delay 2 ms", " loss=1% delay=2ms"], "netem", "loss 1% delay 2ms"),
        ("--netem", ["", " "], "netem", ""),
    ],
)
def test_ways_to_write_a_value(option, texts, field, value):
    for text in texts:
        assert getattr(options.parse([option, text]).config, field) == value


def test_ways_to_write_a_timeout():
    for text in ("5400", "5400.", "5.4e3", "90m", "1.5 H", "1h30m", "1 hour 30 min", "5400000ms"):
        assert options.parse(["--timeout", text]).command.timeout == 5400


def test_netem_keeps_its_whole_language():
    for text in ("delay 9ms 2ms 25% distribution normal", "loss gemodel 1% 10% ecn rate 1Gbit"):
        assert options.parse(["--netem", text]).config.netem == text


def test_shares_are_real_paths_and_do_not_nest(tmp_path, monkeypatch):
    for name in ("a/in", "b"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "link").symlink_to("b")
    monkeypatch.chdir(tmp_path / "a/in")
    config = parse("--share .. --share ../../link --share ../../b").config
    assert config.shared_directories() == [tmp_path / "a", tmp_path / "b"]
    assert Config(directory=Path("/"), shares=(tmp_path,)).shared_directories() == [tmp_path]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1", 1), ("9s", 9), ("9.0", 9), ("15M", 900), ("15 min", 900), (".1h", 360), ("1d", 86400)],
)
def test_ways_to_write_the_give_up_time(text, seconds):
    assert options.parse(["--give-up", text]).config.give_up == seconds


@pytest.mark.parametrize(
    ("option", "values", "setting"),
    [
        ("--profile", ["efa1", "EFA1"], ("profile", "efa1")),
        ("--link-speed", ["400", "400G", "400 Gb/s", "400gbps", "0.4Tb"], ("link_speed", "400")),
        ("--feature", ["polling_128", "Polling-128=1", "polling_128=ON"], ("polling_128", "1")),
        ("--feature", ["rdma_read=0", "rdma-read=off"], ("rdma_read", "0")),
        ("--limit", ["max_tx_batch=0", "MAX-TX-BATCH=0"], ("max_tx_batch", "0")),
    ],
)
def test_ways_to_write_a_setting(option, values, setting):
    for value in values:
        assert options.parse(["--type", "EFA", option, value]).config.settings == (setting,)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--type roce", "'sefa', 'efa', 'none'"),
        ("--type efa --profile efa7", "'efa0', 'efa1', 'efa2', 'efa3'"),
        ("--profile efa1", "--type efa"),
        ("--feature polling_128", "--feature needs --type efa"),
        ("--limit sub_cqs=2", "--limit needs --type efa"),
        ("--type efa --feature warp", "completion_counters"),
        ("--type efa --feature polling_128=2", "NAME[=0|1]"),
        ("--link-speed 2.5", "whole number of Gb/s from 1 to 1600"),
        ("--link-speed fast", "such as 200 or 200G"),
        ("--instance p5.48xlarge --hosts 32", "holds 1023 NICs"),
        ("--hosts 0", "from 1 to"),
        ("--fault weather=1", "reorder"),
        ("--give-up 0", "from 1 to 86400"),
        ("--give-up 25h", "from 1 to 86400"),
        ("--give-up 1.5", "whole number of seconds"),
        ("--give-up 500ms", "whole number of seconds"),
        ("--give-up never", "such as 90, 90s, 15m"),
        ("--give-up=-1", "such as 90, 90s, 15m"),
        ("--give-up 5 --type none -- true", "makes no device"),
        ("--kernel realtime -- true", "newest, rt,"),
        ("--kernel 2.6 -- true", "6.12"),
        ("--root /nowhere -- true", "debian13"),
        ("--memlock 99999999T", "too large"),
        ("--memlock 1.5", "such as 64K"),
        ("--memory 4096", "without K, M or G is bytes"),
        ("--memory 1,5G", "such as 64K, 8M or 1.5G"),
        ("--timeout 0", "above 0"),
        ("--timeout 1h30", "such as 90, 90s"),
        ("--timeout nan", "such as 90, 90s"),
        ("--fault loss=31%", "from 0 to 30"),
        ("--fault seed=5%", "'5%' is not a number"),
        ("--netem 'los 1%'", "did you mean 'loss'?"),
        ("--netem 'delay soon'", "netem has no 'soon'"),
        ("--netem 'delay 5%'", "tc refuses 'delay 5%'"),
        ("--netem loss", "tc refuses 'loss'"),
        ("--pcap .", "is a directory"),
        ("--pcap no/where", "there is no directory"),
        ("--share nowhere", "'nowhere' does not exist"),
        ("--share old.pcap", "is not a directory"),
        ("--share /", "needs its own '/'"),
        ("--share /usr", "needs its own '/usr'"),
        ("--host 3 -- true", "there is no host 3"),
        ("--host two -- true", "such as 2 or host2"),
        ("--server 'nc -l 9'", "give the client after --"),
        ("--server ' ' -- true", "--server is empty"),
        ("--port 9 -- true", "--port needs --server"),
        ("--name a -- true", "--name is for start, exec"),
        ("start ../a", "is not a name"),
        ("start --timeout 5", "give it to exec"),
        ("start -- true", "start takes no command"),
        ("exec -- true", "--pcap shapes the cluster: give it to start"),
        ("stop", "--pcap means nothing to stop"),
    ],
)
def test_a_bad_option_is_named_and_no_file_is_touched(
    tmp_path, monkeypatch, capsys, arguments, named
):
    monkeypatch.chdir(tmp_path)
    Path("old.pcap").write_text("packets")
    with pytest.raises((SystemExit, Failure)) as refusal:
        parse(f"--pcap old.pcap {arguments}")
    assert named in capsys.readouterr().err + str(refusal.value)
    assert Path("old.pcap").read_text() == "packets"
