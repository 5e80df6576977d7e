"""What the user is told, in English."""

from callward.outcome.terms import Detail, NextStep, Reason

SENTENCES = {
    "draft": "The request passes the checks for now. It has not been carried out.",
    "refused": "This request was not carried out.",
    "refused_unread": "The request was not sent this time.",
    "refused_again": "This request was not sent again.",
    "awaiting": "This request is waiting for approval, and has not been sent.",
    "done": "Done.",
    "done_verified": "Done, and the result was verified.",
    "replayed": "This had already been done, so it was not done again.",
    "replayed_verified": "This had already been done and verified, so it was not done again.",
    "confirmed_by_person": "A person confirmed that it went through.",
    "no_result": "It went through, but its details are not available.",
    "fallback": "The usual source could not answer.",
    "from_cache": "This is a saved copy of an earlier answer.",
    "from_source": "This answer comes from a backup source, {}.",
    "as_of": "It dates from {}.",
    "partial": "It is incomplete: {}",
    "may_be_stale": "It may be out of date.",
    "failed": "The request could not be completed.",
    "failed_read": "The information could not be retrieved.",
    "failed_unsent": "This request was not sent.",
    "failed_again": "This request failed, and was not sent again.",
    "nothing_changed": "Nothing was changed.",
    "tool_says_failed": "Part of it may have gone through, so check before trying again.",
    "breaker_open": "The service has been failing, so requests to it are paused for a short while.",
    "no_journal": "Its record could not be reached, so any earlier attempt at it could not be checked either.",
    "unknown": "The operation could not be verified: it may or may not have gone through.",
    "partial_write": "Part of the operation went through, and the rest may not have.",
    "still_running": "It may still be in progress.",
    "key_in_doubt": "An earlier request for the same thing is still unsettled, so this one was not sent.",
    "broken_schema": "The service is set up incorrectly; the fault is not in your request.",
    "permission_unverified": "Your permission for it could not be checked.",
    "rules_unverified": "The necessary checks could not be completed.",
    "passing": "The problem looks temporary.",
    "lasting": "Simply trying again is unlikely to help.",
    "arguments": "The request",
    "value": "The value of %s",
    "invalid": "{} is not valid.",
    "needs_zone": "It needs a time of day and a time zone.",
    "unnamed": "The request includes a detail that this action does not take.",
    "more_problems": "There are other problems too.",
    "field_breaks": "The value of {} does not meet the rule {}.",
    "call_breaks": "It does not meet the rule {}.",
    "normalized": "The format of some details was adjusted, without changing their meaning.",
    "operation": "Reference: {}",
    "retry_seconds": "Please try again in {} seconds.",
    "retry_minutes": "Please try again in about {} minutes.",
    "retry_hours": "Please try again in about {} hours.",
    "listed_more": "{} and {} more",
    "or": " or ",
    "time": "%Y-%m-%d %H:%M UTC",
}

REFUSALS = {
    Reason.UNKNOWN_TOOL: "The assistant asked for an action that is not available.",
    Reason.FORMAT: "The assistant did not write it in a form that can be read.",
    Reason.PERMISSION: "You do not have permission for it.",
    Reason.ALTERED: "It differs from the request that was just refused. "
    "Is that what you want, or would you like something else?",
    Reason.DENIED: "It was not approved.",
    Reason.DUPLICATE: "The same action has already been carried out, and it can be done only once.",
    Reason.LOOP: "It was held back because an attempt had just failed.",
    Reason.LIMIT: "It would go over a limit.",
    Reason.UNSOURCED: "It has a detail that came neither from you nor from our records.",
}

FAILURES = {
    Reason.TIMEOUT: "The service did not answer in time.",
    Reason.CONNECTION: "The connection to the service failed.",
    Reason.UNAVAILABLE: "The service was unavailable.",
    Reason.RATE_LIMITED: "The service is getting too many requests.",
    Reason.INVALID: "The service did not accept the details given.",
    Reason.UNAUTHENTICATED: "Signing in to the service failed.",
    Reason.FORBIDDEN: "The service denied access.",
    Reason.NOT_FOUND: "The service could not find what was asked for.",
    Reason.BUSINESS_RULE: "The service's rules do not allow it.",
    Reason.BAD_REPLY: "The service's answer could not be trusted.",
    Reason.CONTRACT: "The link with the service is set up incorrectly; you have not left anything out.",
    Reason.TOOL_ERROR: "The service ran into an error.",
}

APPROVALS = {
    Detail.REPEAT: "The same thing has already been done; approving would do it again.",
    Detail.REWORDED: "An earlier request about the same thing may have gone through; approving could do it twice.",
    Detail.RELATED: "Another request about the same thing is waiting for approval, so they are decided together.",
    Detail.AFTER_DENIAL: "An earlier request about the same thing was not approved.",
    Detail.OVER_LIMIT: "It would go over a limit.",
    Detail.AFTER_ERROR: "An earlier attempt reported an error but may have gone through; approving could do it twice.",
    Detail.AFTER_PAUSE: "An earlier attempt stopped part of the way through; approving could repeat part of it.",
    Detail.CHANGED: "It differs from the request that was refused, so the change needs to be confirmed.",
}

STEPS = {
    NextStep.FIX_CALL: "The assistant can correct this and try again.",
    NextStep.ASK_USER: "How would you like to go on?",
    NextStep.AWAIT_APPROVAL: "Once it is approved, the assistant can send it.",
    NextStep.TRY_LATER: "Please try again shortly.",
    NextStep.VERIFY: "Please have it checked before trying again.",
    NextStep.CONTACT_OPERATOR: "Please contact support.",
    NextStep.STOP: "The assistant will not keep trying.",
}

LIMITS = {
    "type": "%s must be %s.",
    "enum": "%s must be one of %s.",
    "const": "%s must be %s.",
    "minimum": "%s must be at least %s.",
    "maximum": "%s must be at most %s.",
    "exclusiveMinimum": "%s must be greater than %s.",
    "exclusiveMaximum": "%s must be less than %s.",
    "multipleOf": "%s must be a multiple of %s.",
    "minLength": "%s is too short (minimum length: %s).",
    "maxLength": "%s is too long (maximum length: %s).",
    "minItems": "%s has too few items (minimum: %s).",
    "maxItems": "%s has too many items (maximum: %s).",
}

RULES = {
    "required": "%s is missing.",
    "dependentRequired": "%s is missing.",
    "pattern": "%s is not in the expected form.",
    "format": "%s is not in the expected form.",
    "uniqueItems": "%s lists the same item more than once.",
    "json_string": "%s is not in the expected form.",
    "dependencies": "%s is missing.",
}

TYPES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "yes or no",
    "array": "a list",
    "object": "a set of fields",
    "null": "empty",
}
