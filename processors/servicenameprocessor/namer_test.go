package servicenameprocessor

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/client"
	"go.opentelemetry.io/collector/consumer/consumertest"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestNames(t *testing.T) {
	type attrs = spantest.Attrs
	config := &Config{Default: "vllm", Rules: []Rule{
		{Name: "both", Address: "192.0.2.7", Attributes: map[string]string{"gpu": "h*"}},
		{Name: "by-network", Address: "192.0.2.0/24"},
		{Name: "by-attribute", Attributes: map[string]string{"gpu": "a100"}},
	}}
	seven := net.ParseIP("192.0.2.7")
	for name, test := range map[string]struct {
		resource    attrs
		sender      net.Addr
		application bool
		want        string
	}{
		"a real name stays":    {resource: attrs{attr.ServiceName: "mine", "gpu": "a100"}, want: "mine"},
		"a similar name stays": {resource: attrs{attr.ServiceName: "unknown_services"}, want: "unknown_services"},
		"the first rule wins":  {resource: attrs{"gpu": "h100"}, sender: &net.TCPAddr{IP: seven, Port: 5000}, want: "both"},
		"all conditions count": {resource: attrs{"gpu": "l4"}, sender: &net.IPAddr{IP: seven}, want: "by-network"},
		"attribute":            {resource: attrs{attr.ServiceName: "unknown_service:python3", "gpu": "a100"}, want: "by-attribute"},
		"workload before pod":  {resource: attrs{"k8s.pod.name": "chat-0", "k8s.statefulset.name": "chat", "host.name": "n"}, want: "chat"},
		"host":                 {resource: attrs{"host.name": "node-1"}, want: "node-1"},
		"default":              {resource: attrs{attr.ServiceName: "unknown_service"}, want: "vllm"},
		"not an engine":        {resource: attrs{attr.ServiceName: "unknown_service"}, application: true, want: "unknown_service"},
	} {
		t.Run(name, func(t *testing.T) {
			span := spantest.Engine(1, 1, "a")
			if test.application {
				span = spantest.Span{}
			}
			span.Resource = test.resource
			td := spantest.Traces(span)
			ctx := client.NewContext(t.Context(), client.Info{Addr: test.sender})
			require.NoError(t, spantest.Start(t, NewFactory(), config, consumertest.NewNop()).ConsumeTraces(ctx, td))
			assert.Equal(t, test.want, attr.Str(td.ResourceSpans().At(0).Resource().Attributes(), attr.ServiceName))
		})
	}
}

func TestValidate(t *testing.T) {
	require.ErrorContains(t, new(Config).Validate(), "default")
	require.ErrorContains(t, Rule{}.Validate(), "name")
	require.ErrorContains(t, Rule{Name: "a", Address: "gpu-1"}.Validate(), "gpu-1")
	require.NoError(t, Rule{Name: "a", Address: "2001:db8::/32"}.Validate())
}
