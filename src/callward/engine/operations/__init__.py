"""An operation's record, and all that may move it on."""
