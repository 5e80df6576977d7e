"""Every sentence that Callward says: one module for the model, and one for each of the user's languages.

A catalogue has `SENTENCES` by topic, `REFUSALS` and `FAILURES` by reason, `APPROVALS` by detail, `STEPS` by next step,
`LIMITS` (of a field and what is expected) and `RULES` (of a field) by schema keyword, and `TYPES` by JSON type.
To add a language, copy `en.py` and list it in `wording.LANGUAGES`.
"""
