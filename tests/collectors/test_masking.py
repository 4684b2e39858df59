import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import CORPUS, REPOSITORY
from tests.support.exports import log_request, span_request
from tracekit_collectors.core.errors import TracekitError
from tracekit_collectors.core.signals import read_request
from tracekit_collectors.decoding import decode_logs, decode_spans
from tracekit_collectors.masking import MASK, Masker

KEY = "sk-" + "a1B2" * 8
RANDOM = "q7Zk2Lw9Xb4Tn8Vc1Rd5"
MASKER = Masker()
CUSTOM = Masker(
    patterns=[r"\bACCT-\d{4}\b", r'^é/"\d+$', r"\b\d{9}\b"], keys=["ssn", "date of birth", "пароль"]
)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("use {} today", KEY),
        ("cut off \\n{}", KEY),
        ("{}", "ghp_" + "x9" * 18),
        ("id {}.", "AKIA" + "Q7" * 8),
        ("key={}", "AIza" + "b" * 35),
        ("{}", "xoxb-" + "1234567890-abc"),
        ("{}", "sk_live_" + "c3" * 12),
        ("jwt {} ok", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln"),
        ("sent Bearer {} along", "abc123def456"),
        ("a\n{}\nb", "-----BEGIN RSA PRIVATE KEY-----\nMIIB\n-----END RSA PRIVATE KEY-----"),
        ("postgres://app:{}@db/shop", "p@ss"),
        ("https://hooks.slack.com/services/{}", "T000/B000/" + "X" * 24),
        ("curl -H 'Authorization: {}' url", "Basic dXNlcjpwdw=="),
        ("GET /x?access_token={}&page=2", "abc"),
        ("Server=db;Password={};User=app", "a(b)&c"),
        ("export OPENAI_API_KEY={} && run", "abc"),
        ("user: ann\npassword: {}\nport: 1", "swordfish"),
        ("my password is {} by the way", "hunter2"),
        ("{{'api_key': '{}', 'n': 1}}", "two words"),
        ("login(user='ann', password='{}')", "x"),
        ("password => '{}',", "swordfish"),
        ('variable "db_password" {{\n  default = "{}"\n}}', RANDOM),
        ("Here is the API key - {}", RANDOM),
        ("echo '{}' | docker login --password-stdin", "swordfish"),
        ("app:{}@tcp(db:3306)/shop", "swordfish"),
        ('{{"element": "Password textbox", "text": "{}"}}', "swordfish"),
        ('expect("password {}", fixture: pkcs12Path)', "hunter2"),
        ("secret_for_billing={}", RANDOM),
        ("login --access-token {}", f"-{RANDOM}"),
        ("fill_in 'password', with: '{}'", "hunter2"),
        ("rootpw: {}", "swordfish"),
        ("password: {}  # for the till", "swordfish"),
        ("- name: tillPassword  # ask the shop\n  value: {} # since May\n", "swordfish"),
        ("- name: TILL_TOKEN\n  note: for the shop\n  value: {}\n", RANDOM),
        ('variable "till_password" {{\n  type    = string\n  default = "{}"\n}}', "swordfish"),
        ("TILL_PASSWORD_SEALED={}", "hunter2"),
        ('{{"passwordAgain": "{}"}}', "hunter2"),
        ('let password = String::from("{}");', "hunter2"),
        ('password =\n    "{}";', "hunter2"),
        ("till open --password \\\n  {} \\\n  --quiet", "hunter2"),
        ("till open --auth basic --credentials ann:{}", RANDOM),
        ('clerk.changePassword("{}")', "hunter2"),
        ("till verify-password ann {}", "hunter2"),
        ("till reset-clerk-password --clerk ann '{}'", "hunter2"),
        ("till passwd ann {}", "hunter2"),
        ("AZURE_DEVOPS_PAT={}", RANDOM),
        ("APP_KEY={}", f"base64:{RANDOM}"),
        ("sqlcmd -S db -U sa -P '{}'", "hunter2"),
        ("A password was made for root@localhost: {}", "hunter2"),
        ('{{"OptionName": "DB_PASSWORD", "Value": "{}"}}', "swordfish"),
        ("DB_PASS={}\n", "swordfish"),
        ("SECRET_KEY_BASE={}", "swordfish"),
        ("AZURE_OPENAI_KEY={}", RANDOM),
        ("export MAILGUN_KEY={}", f"key-{RANDOM}"),
        ("client-key-data: {}", RANDOM),
        ("docker login --password {} registry", "swordfish"),
        ("<password>{}</password>", "two words"),
        ('<add key="SmtpPassword" value="{}" />', "swordfish"),
        ("db:\n  password: |\n    {}\n  port: 1\n", "first\n    second"),
        ("- name: DB_PASSWORD\n  value: {}\n", "swordfish"),
        ("aws ssm put-parameter --name /app/db/password --value {}", "swordfish"),
        ("os.environ['API_KEY'] = '{}'", "swordfish"),
        ('api_key: str = "{}"', "swordfish"),
        ("define('DB_PASSWORD', '{}');", "hunter2"),
        ("CREATE ROLE app WITH PASSWORD '{}';", "swordfish"),
        ("CREATE USER app IDENTIFIED BY '{}';", "swordfish"),
        ("INSERT INTO users (name, password) VALUES ('ann', '{0}'), ('bo', '{0}');", "swordfish"),
        ("[('x-api-key', '{}')]", RANDOM),
        ("machine db.example.com login app password {}", "hunter2"),
        ("The password for the guest network is {} today", "hunter2"),
        ("**Password:** {}", "hunter2"),
        ("mysql -u root -p{} shop", "swordfish"),
        ("curl -s -u ann:{} https://example.com", "swordfish"),
        ('requests.get(url, auth=("ann", "{}"))', "swordfish"),
        ('user,password,note\nann,{0},"a,\nb"\nbo,{0},c\n', "swordfish"),
        ("user\tpassword\r\nann\t{}\r\n", "swordfish"),
        ("| user | password |\n|---|---|\n| ann | {} |\n", "swordfish"),
        (" user | password\n------+---------\n ann  | {}\n(1 row)", "swordfish"),
        ("  user  password\n0  ann  {}", "swordfish"),
        ("| setting | value |\n|---|---|\n| api_key | {} |\n", "hunter2"),
        (
            "<table><tr><th>User</th><th>Password</th></tr><tr><td>ann</td><td><b>{}</b></td></tr>",
            "swordfish",
        ),
        ('{{"columns": ["user", "password"], "rows": [["ann", "{}"]]}}', "swordfish"),
        ('[["user", "password"], ["ann", "{}"]]', "swordfish"),
        ('["psql", "--password", "{}", "--host", "db"]', "swordfish"),
        ('[["accept", "json"], ["Authorization", "{}"]]', "Basic dXNlcjpwdw=="),
        ('{{"auth": {{"user": "ann", "pass": "{}"}}}}', "swordfish"),
        ('{{"secret": "{}"}}', "swordfish"),
        ('{{"a": "{{\\"password\\": \\"{}\\", \\"cut', "two words"),
    ],
)
def test_credentials_in_text_go_and_the_rest_stays(template, secret):
    text, masked = template.format(secret), template.format(MASK)
    assert MASKER.text(text) == masked == MASKER.text(masked)
    [span] = decode_spans(MASKER.payload(span_request({"plain": text, "quoted": json.dumps([text])})))
    assert (span.attributes["plain"], json.loads(span.attributes["quoted"])) == (masked, [masked])


@pytest.mark.parametrize(
    "text",
    [
        "Reset your password: click here",
        "the password is wrong",
        "risk-assessment-of-the-whole-quarter task-0123456789abcdef0123456789",
        "the bearer of bad news",
        "Set **TILL_SECRET**, **S3_BUCKET** and the rest",
        "- name: password\n  note: asked for at the till\n- name: port\n  value: eth0a1\n",
        "wc /etc/passwd notes report2031 && Password::Argon2id",
        '{"password_algorithm":"argon2id","password_changed":"2031-04-02T10:00:00Z"}',
        "'password' => $password, Password::min(8), -Credential $Credential, --password path/to/file",
        "- [Password Confirmation](#password-confirmation)",
        "http://localhost:8080/users/ann@example.com",
        'def login(password: str): api_key = os.environ["KEY"]; secret=$SECRET',
        '{"max_tokens":5,"input_tokens": 7,"token":"ETH","next_page_token":"a1b2c3d4e5f6g7h8"}',
        '{"password":null,"has_password":true,"reset_password":"sent","prior_authorization":"approved"}',
        '{"authorization":"denied","decision":{"authorization":{"order":"A-1","amount":50}}}',
        '{"secret":"staging-cache","password":"${DB_PASSWORD}","boarding_pass":"BP4471X9Z2K7Q1"}',
        f'{{"idempotency_key":"{RANDOM}","public_key":"{RANDOM}","report_key":"2031/q1a2b3c4d5.pdf"}}',
        f"SORT_KEY=departure_time\nRELEASE_ID={RANDOM}\nBYPASS=1",
        "kubectl delete secret prod-db-2 && docker login --password-stdin -u ann",
        "connect(user=user, password=db_password, token=self.token); getpass('Password: ') + 'x'",
        f"build,note\n{RANDOM},reset the password\n",
        "| field | type |\n|---|---|\n| password | string |\n",
        '{"required":["password","email"]}',
        "permissions:\n  id-token: write\nsecrets: inherit\n--- PASS: TestLogin2 (0.00s)",
        f"DB_PASSWORD=\nRELEASE={RANDOM}",
        '<a href="/password">Change it</a><input type="password" placeholder="At least 12">',
        'psql -U app -p 5432: password expired for user "kim2031"',
        "delete arn:aws:secretsmanager:us-east-1:210987654321:secret:prod/db-Xy34Zw",
        '{"cookie":"chocolate chip","pwd":"/home/ann/project1"}',
        '{"properties":{"password":{"type":"string","description":"Their own"}},"required":["password"]}',
    ],
)
def test_ordinary_text_is_untouched(text):
    assert MASKER.text(text) == text


@pytest.mark.parametrize(
    "name",
    ["password", "db.password", "newPassword", "X-Api-Key", "myAPIKey", "client_secret", "DB_PASS"],
)
@pytest.mark.parametrize(
    ("value", "masked"), [("x", MASK), (1234, MASK), (["x"], [MASK]), ({"old": "x"}, {"old": MASK})]
)
def test_whatever_stands_under_a_secret_name_goes(name, value, masked):
    assert MASKER.value({name: value, "id": 7}) == {name: masked, "id": 7}
    [span] = decode_spans(MASKER.payload(span_request({name: value})))
    assert span.attributes == {name: masked}


@pytest.mark.parametrize(
    "table",
    [
        "build,password\n{},{}\n",
        '"build","password"\r\n"{}","{}"',
        "build\tpassword\n{}\t{}",
        "build  password\n{}  {}",
        "| build | password |\n|---|---|\n| {} | {} |\n",
        "Result: build,password\\nbuild,password\\n{},{}",
    ],
)
def test_the_column_beside_a_secret_stays_though_it_looks_as_random(table):
    assert MASKER.text(table.format(RANDOM, RANDOM[::-1])) == table.format(RANDOM, MASK)


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("SELECT user, password FROM users", [["ann", "{}"], ["bo", ""]]),
        ("SELECT user, password FROM users", '[["ann", "{0}"], ["bo", "{0}"]]'),
        ("SELECT user, password FROM users", '{{"rows": [["ann", "{}"]], "count": 1}}'),
        ("select id, password, city\nfrom users", "[(1, '{0}', 'Oslo'), (2, '{0}', 'Bergen')]"),
        ("select u.passwd, u.login from users u where id is not null", "Found:\n[['{}', 'ann']]"),
        ('SELECT "login", "password" FROM "users"', "ann|{0}\nbo|{0}\n"),
        ("sqlite3 -csv app.db 'SELECT login, api_key FROM users'", "ann,{}"),
        ("SELECT login, password AS p FROM users", '[{{"login": "ann", "p": "{}"}}]'),
        ("SELECT login, password AS p FROM users", "login\tp\nann\t{}"),
        ("SELECT password FROM users WHERE id = 7", "[('{}',)]"),
        ("SELECT password FROM users WHERE id = 7", "{}"),
    ],
)
def test_a_column_that_only_the_query_names(query, rows):
    def call(secret):
        is_text = isinstance(rows, str)
        result = rows.format(secret) if is_text else [["ann", secret], ["bo", ""]]
        messages = [{"arguments": json.dumps({"sql": query})}, {"role": "tool", "content": result}]
        return {"name": "run_sql", "sql": query, "result": result, "history": json.dumps(messages)}

    [span] = decode_spans(MASKER.payload(span_request(call("swordfish"))))
    assert span.attributes == call(MASK) == MASKER.value(call("swordfish")) == MASKER.value(call(MASK))


@pytest.mark.parametrize(
    "query",
    ["SELECT user, city FROM users WHERE password IS NULL", "SELECT user, count(password) FROM users"],
)
def test_the_rows_of_other_queries_stay(query):
    call = {"sql": query, "result": "[('ann', 'Oslo')]"}
    assert decode_spans(MASKER.payload(span_request(call)))[0].attributes == call


def test_a_query_masks_the_rows_in_other_spans_of_its_own_trace_only():
    request = read_request(span_request({"sql": "SELECT user, password FROM users"}), "traces")
    spans = request.resource_spans[0].scope_spans[0].spans
    for trace_id in (spans[0].trace_id, b"another trace id"):
        span = spans.add(trace_id=trace_id, span_id=trace_id[-8:])
        span.attributes.add(key="output").value.string_value = "ann|swordfish"
    outputs = [
        span.attributes.get("output") for span in decode_spans(MASKER.payload(request.SerializeToString()))
    ]
    assert outputs == [None, f"ann|{MASK}", "ann|swordfish"]


def test_a_key_in_an_attribute_goes_if_it_looks_generated():
    kept = {"prompt_cache_key": RANDOM, "sort_key": "departure_time", "shard.map_key": "europe_west_main"}
    [span] = decode_spans(MASKER.payload(span_request({**kept, "mailgun.key": RANDOM * 7})))
    assert span.attributes == {**kept, "mailgun.key": MASK}


def test_lists_of_names_and_values_are_understood():
    def environment(secret):
        return [{"value": secret, "name": "DB_PASSWORD"}, {"name": "DB_USER", "value": "app"}]

    for form in (list, json.dumps):
        [span] = decode_spans(MASKER.payload(span_request({"env": form(environment("swordfish"))})))
        assert span.attributes == {"env": form(environment(MASK))}


def test_json_quoted_in_json_stays_json():
    def nested(secret):
        return json.dumps(
            {"content": json.dumps({"arguments": json.dumps({"api_key": secret, "n": 10**30})})}
        )

    assert MASKER.text(nested(12345)) == nested(MASK)


def test_half_an_emoji_beside_a_secret_survives():
    [span] = decode_spans(MASKER.payload(span_request({"a": json.dumps({"password": "x", "b": "\ud83d"})})))
    assert json.loads(span.attributes["a"]) == {"password": MASK, "b": "\ud83d"}


def test_every_part_of_a_request_is_masked():
    request = read_request(span_request({"a": KEY.encode(), KEY: 1}, name=KEY), "traces")
    resource = request.resource_spans[0]
    scope = resource.scope_spans[0]
    span = scope.spans[0]
    span.status.message = KEY
    for part in (resource.resource, scope.scope, span.events.add(name=KEY), span.links.add()):
        part.attributes.add(key="password").value.string_value = "swordfish"
    masked = MASKER.payload(request.SerializeToString())
    assert KEY.encode() not in masked and b"swordfish" not in masked
    assert decode_spans(masked)[0].span_id == span.span_id.hex()

    [record] = decode_logs(MASKER.payload(log_request({"content": KEY, "password": "x"}), "logs"))
    assert record.event.body == {"content": MASK, "password": MASK}


def test_real_frameworks_traces_lose_nothing():
    paths = list(CORPUS.glob("*/sequential.otlp.pb"))
    assert paths
    for path in paths:
        payload = path.read_bytes()
        assert decode_spans(MASKER.payload(payload)) == decode_spans(payload), path


@pytest.mark.parametrize("ensure_ascii", [True, False])
@pytest.mark.parametrize(
    ("value", "masked"),
    [
        (["a\nACCT-1234", "ACCT-12345"], [f"a\n{MASK}", "ACCT-12345"]),
        (['é/"12'], [MASK]),
        ({"number": 123456789}, {"number": MASK}),
        ({"customer_ssn": "1", "lessn": "1"}, {"customer_ssn": MASK, "lessn": "1"}),
        ({"dateOfBirth": {"year": 1990}}, {"dateOfBirth": {"year": MASK}}),
        ({"Пароль": "x"}, {"Пароль": MASK}),
    ],
)
def test_users_patterns_and_keys(value, masked, ensure_ascii):
    payload = span_request({"a": json.dumps(value, ensure_ascii=ensure_ascii)})
    [span] = decode_spans(pickle.loads(pickle.dumps(CUSTOM)).payload(payload))
    assert json.loads(span.attributes["a"]) == masked == CUSTOM.value(value)


def test_a_wrong_pattern_is_explained():
    with pytest.raises(TracekitError, match=r"\[masking\] patterns.*RE2"):
        Masker(patterns=["(?<=a)b"])


PIECES = [
    KEY,
    "password",
    "token",
    "ssn",
    "ACCT-1234",
    "Bearer ",
    "a1b2c3d4e5f6",
    "://u:",
    MASK,
    *" =:\"'\\\n@{}é,",
]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
values = st.recursive(
    texts | st.integers(-9, 9) | st.booleans(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["password", "token", "ssn", "a", "type"]), inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=8,
)


@given(st.sampled_from([MASKER, CUSTOM]), values)
def test_the_three_ways_agree_and_are_idempotent(masker, value):
    masked = masker.value(value)
    assert masker.value(masked) == masked
    assert json.loads(masker.text(json.dumps([value]))) == [masked]
    payload = masker.payload(span_request({"a": value}))
    assert decode_spans(payload)[0].attributes == {"a": masked}
    assert masker.payload(payload) == payload


def forms(name):
    text = (REPOSITORY / f"tests/data/secrets/{name}.txt").read_text()
    lines = text.replace("«KEY»", RANDOM).replace("«WORD»", "maple42").splitlines()[1:]
    return [line.replace("¶", "\n") for line in lines]


def stored(texts):
    spans = (decode_spans(MASKER.payload(span_request({"a": text})))[0] for text in texts)
    return [span.attributes["a"] for span in spans]


def test_the_forms_of_many_tools():
    assert [text for text in stored(forms("secrets")) if RANDOM in text or "maple42" in text] == []
    assert stored(forms("not_secrets")) == forms("not_secrets")
