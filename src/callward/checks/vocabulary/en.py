"""English words. `callward.checks.names` explains each list of `NAMES`."""

# In the singular. A phrase is written with underscores, and is looked for at the end of a name.
NAMES = {
    "identifier": """
        id identifier sku isbn ean upc gtin asin vin iban arn urn uri url href path filepath filename pathname dirname
        username userid hostname pid ssn pnr barcode thread_ts message_ts email_address ip_address wallet_address
        mac_address mail_address to_address phone telephone mobile msisdn page_id line_id
        """,
    "thing": """
        to recipient receiver payee beneficiary addressee destination dest dst target email mail channel room chat
        user customer client member employee patient student person contact guest passenger vendor supplier merchant
        owner organization organisation org company team group tenant workspace account wallet mailbox calendar
        order invoice bill booking reservation appointment subscription shipment parcel package ticket
        contract loan lead deal product item article part asset device vehicle flight hotel restaurant seat
        pull pr pull_request merge_request discussion thread project board repo repository branch head
        file folder directory dir document doc sheet spreadsheet notebook record table collection database db bucket
        queue host server instance cluster namespace pod container deployment service domain site endpoint resource
        symbol ticker serial tracking plate ip login
        """,
    "matter": "issue task job case claim problem incident bug event",
    "label": "name key number no num nr slug handle uuid guid",
    "qualified": "id identifier code ref reference",
    "proper": "name",
    "secondary": """
        from source src sender cc bcc reply_to assignee reviewer participant attendee invitee watcher author ref
        reference payment transaction txn tx transfer operation op session confirmation receipt external parent
        payer debit address_id label_id tag_id tag_name role_id model_id category_id attachment_id zone_id
        merchant_reference merchant_ref
        """,
    "amount": """
        amount amt price cost total subtotal sum fee tip tax discount balance budget salary quantity qty count cent
        dollar euro usd eur gbp unit share point credit night hour weight volume percent percentage
        """,
    "counting": "num number n total max min count",
    "text": """
        text body content message msg note comment reason description desc summary title subject memo remark detail
        explanation justification rationale instruction prompt question answer reply feedback caption headline bio
        purpose narrative greeting signature query sql script command cmd snippet patch diff html markdown thought
        expression statement source_code old_string new_string old_str new_str
        """,
    "postal": "address addr street city town zip zipcode postcode postal_code zip_code address_line",
    "data": "code value data payload input output argument arg option setting filter pattern string location",
    "minted": "idempotency idempotence idempotent nonce dedup dedupe deduplication correlation traceparent",
    "request": """
        request_id req_id requestid request_key request_token request_uuid request_ref request_reference request_time
        request_timestamp request_date trace_id span_id call_id tool_call_id attempt_id retry_id mutation_id
        client_token client_ref client_reference client_reference_id client_order_id client_msg_id
        client_message_id unique_key unique_token timestamp ts now current_time requested_at created_at sent_at
        submitted_at issued_at generated_at updated_at attempt attempt_number retry retry_count
        unique_id retry_key retry_token replay_key idem_key
        """,
    "filler": "x client my api http",
    "means": """
        card payment_method pay_method payment_source payment_instrument payment_token payment_option funding paypal
        giftcard creditcard coupon voucher promo gift_certificate cvv cvc pm tok visa mastercard amex
        """,
    "replacement": "new is has should",
    "other": """
        status state type kind category class cabin mode method action level priority severity role permission scope
        format encoding charset mime language lang locale currency country region timezone tz zone color colour size
        style theme template model algorithm label tag flag attachment date time datetime day week month year at on
        until since before after start end due deadline expiry expiration duration interval timeout ttl dob birthday
        version revision rev sha hash checksum digest etag commit base line column page offset limit cursor index
        position sequence sort sort_order token password secret pin otp api_key access_key secret_key private_key
        public_key first_name last_name middle_name full_name given_name family_name display_name surname nickname
        reason_id
        """,
    "creating": "create issue make place new",
    "sending": "send post submit",
    "deed": "refund charge payout deposit withdrawal",
    "preposition": "of for to in per",
}

# What may follow a word in a name.
ENDINGS = "s es"

_SMALL = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen
    """
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {
    **{word: number for number, word in enumerate(_SMALL.split())},
    **{word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)},
    "dozen": 12,
    "hundred": 100,
    "thousand": 1000,
}

# Numbers that are everyday words in another language.
LOOKALIKES = ""

# What may be written against a number.
UNITS = "x pc pcs kg g mg lb lbs oz l ml m cm mm km kb mb gb tb usd eur gbp st nd rd th"
