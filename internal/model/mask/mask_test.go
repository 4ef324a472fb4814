package mask_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/mask"
)

// masked is the start of LiteLLM's hash of sk-1234.
const masked = "[redacted:88dc28d0f030c55e]"

func TestSecretsGoAndTheRestStays(t *testing.T) {
	for text, want := range map[string]string{
		"sk-1234":                    masked,
		`user:sk-1234 \nsk-1234`:     "user:" + masked + ` \n` + masked,
		"Bearer%20sk-1234":           "Bearer%20" + masked,
		"https://h/?api_key=sk-1234": "https://h/?api_key=" + masked,
		"https://sk-1234:pw@h":       "https://" + masked + ":[redacted]@h",

		"postgres://app:p@ss@db/x is down":             "postgres://app:[redacted]@db/x is down",
		"postgres://app:p/s?s@db/x":                    "postgres://app:[redacted]@db/x",
		"redis://:pw@a,redis://token@b":                "redis://:[redacted]@a,redis://[redacted]@b",
		"/v1?page=2&key=AIza&X-Amz-Signature=ab#top":   "/v1?page=2&key=[redacted]&X-Amz-Signature=[redacted]#top",
		`{"u":"https://h/cb?a=1\u0026sig=x","b":1}`:    `{"u":"https://h/cb?a=1\u0026sig=[redacted]","b":1}`,
		"https://h/#access_token=x":                    "https://h/#access_token=[redacted]",
		"host=db password='a b' user=app":              "host=db password='[redacted]' user=app",
		"jdbc:sqlserver://db;user=app;Password=x;a=b":  "jdbc:sqlserver://db;user=app;Password=[redacted];a=b",
		"{'url': 'https://h/?token=', 'next': 'kept'}": "{'url': 'https://h/?token=', 'next': 'kept'}",
	} {
		assert.Equal(t, want, mask.Text(text))
		assert.Equal(t, want, mask.Text(want), "masked twice")
	}
}

func TestOrdinaryWordsStay(t *testing.T) {
	for _, text := range []string{
		"", "task-123", "risk-model", "task-0123456789abcdef0123456789", "sk-learn", "sk-SK", "lang-sk-formal", "k-means", "key=blue",
		"ann@example.com", "https://h:8080/@ann?max_tokens=5&zipcode=1", "http://[::1]:80/a@b", "SELECT 1 WHERE key=5",
	} {
		assert.Equal(t, text, mask.Text(text))
	}
	assert.Equal(t, "sk-telecom", mask.Name("sk-telecom"))
	assert.Equal(t, "connect(password=pw)", mask.Content("connect(password=pw)"))
}

func TestAKeyHasOneMaskOfItsOwn(t *testing.T) {
	const key = "sk-Zq3vX9_k-mW2pL7rT0aBcD"
	assert.NotEqual(t, mask.Text(key), mask.Text(key+"1"))
	assert.Equal(t, mask.Text(key), mask.Name(key))
	assert.Equal(t, mask.Text(key), mask.Content(key))
	assert.Equal(t, "task-user_"+mask.Text(key), mask.Text("task-user_"+key))
}

func FuzzText(f *testing.F) {
	f.Add("://:@", "?key='")
	f.Add("://]:@ sk-", "\xff=://")
	f.Fuzz(func(t *testing.T, before, after string) {
		if strings.Contains(before+after, "CANARY") {
			t.Skip()
		}
		require.NotContains(t, mask.Text(before+" sk-CANARY https://u:CANARY@h/?token=CANARY "+after), "CANARY")
	})
}
