"""The one place that imports OpenVINO, with its telemetry kept from running."""

import sys

# `import openvino` loads its converter, which reports each import over the network. A None entry makes an import fail,
# which OpenVINO allows for: without its telemetry package, it uses a stub that does nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
_skipped = "openvino.tools.ovc" not in sys.modules  # only an export needs the converter, and it is slow to load
if _skipped:
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
try:
    import openvino
finally:
    if _skipped:
        del sys.modules["openvino.tools.ovc"]

__all__ = ["openvino"]
