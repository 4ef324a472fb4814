package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"
)

// Lease is how long Alertmanager takes an alert for firing after a post.
const Lease = 5 * time.Minute

// postable is an alert in Alertmanager's API.
type postable struct {
	Labels      model.LabelSet `json:"labels"`
	Annotations model.LabelSet `json:"annotations"`
	StartsAt    time.Time      `json:"startsAt"`
	EndsAt      time.Time      `json:"endsAt"`
	Generator   string         `json:"generatorURL"`
}

func (m Message) postable(a Alert) postable {
	annotations := model.LabelSet{"summary": model.LabelValue(a.Summary), "description": model.LabelValue(a.Fix), "runbook_url": model.LabelValue(a.Runbook)}
	if a.Why != "" {
		annotations["dashboard_url"] = model.LabelValue(a.Why)
	}
	return postable{a.labelSet(), annotations, a.Since, a.Ended, cmp.Or(a.Why, m.ExternalURL+"/")}
}

func (m Message) forAlertmanager() (batch []postable) {
	for _, a := range m.News {
		posted := m.postable(a)
		if a.firing() {
			posted.EndsAt = time.Now().Add(Lease)
		}
		batch = append(batch, posted)
	}
	return batch
}

// webhookBody is version 4 of what Alertmanager posts to a webhook.
type webhookBody struct {
	Version           string            `json:"version"`
	GroupKey          string            `json:"groupKey"`
	TruncatedAlerts   int               `json:"truncatedAlerts"`
	Status            model.AlertStatus `json:"status"`
	Receiver          string            `json:"receiver"`
	GroupLabels       model.LabelSet    `json:"groupLabels"`
	CommonLabels      model.LabelSet    `json:"commonLabels"`
	CommonAnnotations model.LabelSet    `json:"commonAnnotations"`
	ExternalURL       string            `json:"externalURL"`
	Alerts            []webhookAlert    `json:"alerts"`
}

type webhookAlert struct {
	Status model.AlertStatus `json:"status"`
	postable
	Fingerprint string `json:"fingerprint"`
}

// forWebhook has the whole group, as Alertmanager's does: receivers close their incident when the group is resolved.
func (m Message) forWebhook() webhookBody {
	group, first := model.LabelSet{model.AlertNameLabel: model.LabelValue(m.News[0].Name)}, m.postable(m.News[0])
	body := webhookBody{
		Version: "4", GroupKey: fmt.Sprintf("{gputoll=%q}:%s", m.ExternalURL, group), Status: model.AlertResolved, Receiver: "gputoll",
		GroupLabels: group, CommonLabels: first.Labels, CommonAnnotations: first.Annotations, ExternalURL: m.ExternalURL,
	}
	for _, a := range slices.Concat(m.News, m.Ongoing) {
		posted := webhookAlert{model.AlertResolved, m.postable(a), a.labelSet().Fingerprint().String()}
		if a.firing() {
			posted.Status, body.Status = model.AlertFiring, model.AlertFiring
		}
		keepCommon(body.CommonLabels, posted.Labels)
		keepCommon(body.CommonAnnotations, posted.Annotations)
		body.Alerts = append(body.Alerts, posted)
	}
	return body
}

func keepCommon(common, with model.LabelSet) {
	maps.DeleteFunc(common, func(name model.LabelName, value model.LabelValue) bool { return with[name] != value })
}
