import subprocess
import sys

import mock_services

import localcast


def test_fetch_command_parses_negative_latitude_as_an_argument(run_cli, tmp_path):
    exit_code, stdout, stderr = run_cli(
        "fetch", "-33.9,151.2", "--out", "sydney.csv", "--guidance", "g.csv", "--start", "2025-03"
    )
    assert (exit_code, stderr) == (0, "")
    assert "Place: 33.90S 151.20E" in stdout
    assert "Written: sydney.csv and g.csv" in stdout
    assert localcast.read(tmp_path / "sydney.csv").timezone == "Australia/Sydney"


def test_fetch_command_exits_with_1_and_keeps_the_output_on_service_error(
    run_cli, services, tmp_path
):
    arguments = ("fetch", "Srinagar", "--out", "out.csv", "--start", "2025-03")
    assert run_cli(*arguments)[0] == 0
    previous_content = (tmp_path / "out.csv").read_bytes()
    services.add_fault("archive", mock_services.make_status_fault(503))
    exit_code, _, stderr = run_cli(*arguments)
    assert exit_code == 1
    assert stderr.startswith("Error: Open-Meteo's archive service returned HTTP 503")
    assert (tmp_path / "out.csv").read_bytes() == previous_content


def test_fetch_command_exits_with_2_before_any_request_on_invalid_destination(
    run_cli, services, tmp_path
):
    (tmp_path / "user.csv").write_text("user data")
    for files in (["out.txt"], ["user.csv"], ["a.csv", "--guidance", "a.csv"]):
        assert run_cli("fetch", "Srinagar", "--out", *files)[0] == 2
    assert not services.requests


def test_fetch_does_not_import_torch_and_imports_httpx_lazily():
    code = (
        "import sys, localcast.cli.fetching, localcast.api.fetching as api\n"
        "assert 'httpx' not in sys.modules\n"
        "api.fetch('Srinagar', start='2020-03', end='2020-03')\n"
        "assert 'httpx' in sys.modules and 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
