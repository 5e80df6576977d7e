"""Ways in from agent frameworks. Each needs its extra, and none makes a decision of its own."""

from callward.integration import RunStopped

__all__ = ["RunStopped"]
