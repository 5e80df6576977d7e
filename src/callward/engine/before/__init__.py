"""The checks that need no journal: arguments, permission, rules and approval."""
