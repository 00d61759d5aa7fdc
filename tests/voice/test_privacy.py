import os
import subprocess
import sys


def test_loading_the_recogniser_leaves_no_telemetry_in_the_home(tmp_path):
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    variables = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", "from parfocal.voice import hearing; hearing.warm_up()"]
    subprocess.run(command, env=variables | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
