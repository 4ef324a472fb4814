package notify

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Slack allows 3,000 characters in a text and 50 blocks, and has refused blocks of about 13,000 characters in all.
// These count bytes, which are never fewer.
const (
	maxText, maxLabels, maxLink = 1500, 400, 1200
	maxBlocks, maxBlockBytes    = 48, 11_000
)

type slackBody struct {
	// Text is what a notification shows.
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type     string      `json:"type"`
	Text     *slackText  `json:"text,omitempty"`
	Elements []slackText `json:"elements,omitempty"`
}

type slackText struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Verbatim bool   `json:"verbatim,omitempty"`
	Emoji    *bool  `json:"emoji,omitempty"`
}

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// plain is for all that users can have a hand in: Slack's markup has no escape for * and `.
func plain(text string, limit int) slackText {
	return slackText{Type: "plain_text", Text: shorten(slackEscaper.Replace(text), limit), Emoji: new(false)}
}

func markup(text string) slackText { return slackText{Type: "mrkdwn", Text: text, Verbatim: true} }

func section(text slackText) slackBlock { return slackBlock{Type: "section", Text: &text} }

// shorten cuts escaped text between characters and entities.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[:limit-len("…")]
	if entity := strings.LastIndexByte(text, '&'); entity > strings.LastIndexByte(text, ';') {
		text = text[:entity]
	}
	return strings.ToValidUTF8(text, "") + "…"
}

func link(address, title string) string {
	if address = slackEscaper.Replace(strings.ReplaceAll(address, "|", "%7C")); address == "" || len(address) > maxLink {
		return ""
	}
	return " · <" + address + "|" + title + ">"
}

func (m Message) forSlack() slackBody {
	headline := m.headline()
	body := slackBody{Text: headline, Blocks: []slackBlock{section(markup("*" + headline + "*"))}}
	size := 0
	for i, a := range m.News {
		blocks := a.blocks()
		encoded, _ := json.Marshal(blocks) // strings and flags cannot fail
		if size += len(encoded); i > 0 && (size > maxBlockBytes || len(body.Blocks)+len(blocks) > maxBlocks) {
			body.Blocks = append(body.Blocks, section(markup(fmt.Sprintf("And %d more%s", len(m.News)-i, link(m.ExternalURL+"/", "All alerts")))))
			break
		}
		body.Blocks = append(body.Blocks, blocks...)
	}
	return body
}

// headline has no text of users.
func (m Message) headline() string {
	ended := len(slices.DeleteFunc(slices.Clone(m.News), Alert.firing))
	var parts []string
	for i, n := range []int{len(m.News) - ended, ended, len(m.Ongoing)} {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", [...]string{"firing", "resolved", "still firing"}[i]))
		}
	}
	return "gputoll " + m.News[0].Name + ": " + strings.Join(parts, ", ")
}

func (a Alert) blocks() []slackBlock {
	state, at, text := ":red_circle: Firing since", a.Since, a.Summary+"\n"+a.Fix
	if !a.firing() {
		state, at, text = ":white_check_mark: Resolved", a.Ended, "Resolved. It was: "+a.Summary
	}
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(a.Labels)) {
		labels = append(labels, name+"="+a.Labels[name])
	}
	when := state + at.UTC().Format(" 2006-01-02 15:04 UTC")
	return []slackBlock{
		section(plain(text, maxText)),
		{Type: "context", Elements: []slackText{markup(when + link(a.Why, "Why") + link(a.Runbook, "Runbook")), plain(strings.Join(labels, " "), maxLabels)}},
	}
}
