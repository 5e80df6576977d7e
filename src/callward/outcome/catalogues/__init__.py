"""Every sentence that Callward says: one module for the model, and one for each of the user's languages.

A catalogue has `SENTENCES` by topic, `REFUSALS` and `FAILURES` by reason, `APPROVALS` by detail, `STEPS` by next step,
`RULES` by schema keyword and `TYPES` by JSON type. To add a language, copy `en.py` and list it in `wording.LANGUAGES`.
"""
