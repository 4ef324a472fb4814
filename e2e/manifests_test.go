//go:build live

package e2e

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

const chartDir = "deploy/helm/gputoll"

// manifest has the fields that the tests read, of all kinds.
type manifest struct {
	Kind     string
	Metadata kubeMetadata
	Data     map[string]string
	Spec     struct {
		Selector    kubeSelector
		Replicas    int
		ServiceName string `yaml:"serviceName"`
		ClusterIP   string `yaml:"clusterIP"`
		Ports       []struct {
			Name   string
			Port   int
			Target string `yaml:"targetPort"`
		}
		Template struct {
			Metadata kubeMetadata
			Spec     struct {
				Containers []kubeContainer
				Volumes    []kubeVolume
			}
		}
		Claims    []manifest `yaml:"volumeClaimTemplates"`
		Endpoints []struct {
			Port, Scheme  string
			Authorization struct{ Credentials kubeKey }
		}
		Groups []struct{ Rules []map[string]any }
	}
}

type kubeMetadata struct {
	Name                string
	Labels, Annotations map[string]string
}

// kubeSelector is a Service's plain one or another kind's matchLabels.
type kubeSelector struct {
	Match map[string]string `yaml:"matchLabels"`
	Plain map[string]string `yaml:",inline"`
}

func (s kubeSelector) selects(labels map[string]string) bool {
	with := maps.Clone(labels)
	maps.Copy(with, s.Match)
	maps.Copy(with, s.Plain)
	return maps.Equal(with, labels)
}

type kubeKey struct{ Name, Key string }

type kubeProbe struct {
	Get struct{ Port, Path, Scheme string } `yaml:"httpGet"`
}

type kubeContainer struct {
	Command, Args []string
	Env           []struct {
		Name, Value string
		From        struct {
			Secret *kubeKey `yaml:"secretKeyRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name string
		Port int `yaml:"containerPort"`
	}
	Startup kubeProbe `yaml:"startupProbe"`
	Live    kubeProbe `yaml:"livenessProbe"`
	Ready   kubeProbe `yaml:"readinessProbe"`
	Mounts  []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type kubeVolume struct {
	Name      string
	ConfigMap kubeSource `yaml:"configMap"`
	Secret    kubeSource
}

type kubeSource struct {
	Name       string
	SecretName string `yaml:"secretName"`
	Items      []struct{ Key, Path string }
}

func (m manifest) main() kubeContainer { return m.Spec.Template.Spec.Containers[0] }

// port returns 0 for a name that the container does not have.
func (m manifest) port(name string) int {
	for _, port := range m.main().Ports {
		if port.Name == name {
			return port.Port
		}
	}
	return 0
}

// release is a rendered chart, in a namespace that holds the Secrets that it may refer to.
type release struct {
	text      string
	manifests []manifest
	ca        *tlstest.CA
	// existing has the data of the Secrets and ConfigMaps by name.
	existing map[string]map[string]string
}

// helm runs a command on the chart. Each text is a file of values.
func helm(t *testing.T, command string, values ...string) (string, error) {
	t.Helper()
	args := append(strings.Fields(command), chartDir, "--namespace", "llm", "--set", "image.repository=gputoll")
	for _, text := range values {
		args = append(args, "--values", writeFile(t, "values.yaml", text))
	}
	return runTool(t, nil, "helm", args...)
}

func renderChart(t *testing.T, values ...string) release {
	t.Helper()
	text, err := helm(t, "template gputoll", values...)
	require.NoError(t, err)
	r := release{text: text, ca: tlstest.NewCA(t)}
	certificate := r.ca.Issue(t, "127.0.0.1")
	r.existing = map[string]map[string]string{
		"gputoll": {
			"ingest-token": "hidden-ingest", "read-token": "hidden-read", "close-token": "hidden-close", "trace-token": "hidden-trace", "kafka-password": "hidden-kafka",
			"langfuse-public-key": publicKey, "langfuse-secret-key": secretKey,
			"clickhouse-dsn": "clickhouse://u:hidden@127.0.0.1:9000/gputoll", "postgres-dsn": "postgres://u:hidden@127.0.0.1/gputoll",
		},
		"more":                  {"token": "hidden-more", "search": "hidden-search"},
		"gputoll-tls":           {"tls.crt": fileText(t, certificate.CertFile), "tls.key": fileText(t, certificate.KeyFile)},
		"authorities":           {"bundle.pem": fileText(t, r.ca.File)},
		"ConfigMap/authorities": {"bundle.pem": fileText(t, r.ca.File)},
	}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var m manifest
		err := decoder.Decode(&m)
		if errors.Is(err, io.EOF) {
			return r
		}
		require.NoError(t, err)
		r.manifests = append(r.manifests, m)
		if m.Kind == "ConfigMap" {
			r.existing["ConfigMap/"+m.Metadata.Name] = m.Data
		}
	}
}

func (r release) all(kinds ...string) map[string]manifest {
	found := make(map[string]manifest)
	for _, m := range r.manifests {
		if slices.Contains(kinds, m.Kind) {
			found[m.Metadata.Name] = m
		}
	}
	return found
}

func (r release) workloads() map[string]manifest { return r.all("StatefulSet", "Deployment") }

// container does the kubelet's work, and fails where that would.
func (r release) container(t *testing.T, workload manifest) container {
	t.Helper()
	main := workload.main()
	c := container{command: slices.Concat(main.Command, main.Args), files: make(map[string]string)}
	for _, variable := range main.Env {
		if from := variable.From.Secret; from != nil {
			require.Contains(t, r.existing[from.Name], from.Key)
			variable.Value = r.existing[from.Name][from.Key]
		}
		c.env = append(c.env, variable.Name+"="+variable.Value)
	}
	volumes := make(map[string]map[string]string)
	for _, claim := range workload.Spec.Claims {
		volumes[claim.Metadata.Name] = nil
	}
	for _, volume := range workload.Spec.Template.Spec.Volumes {
		require.NotContains(t, volumes, volume.Name)
		volumes[volume.Name] = r.project(t, volume)
	}
	for _, mount := range main.Mounts {
		require.Contains(t, volumes, mount.Name)
		c.mounts = append(c.mounts, mount.Path)
		for name, text := range volumes[mount.Name] {
			c.files[mount.Path+"/"+name] = text
		}
	}
	return c
}

// project returns the files in a volume.
func (r release) project(t *testing.T, volume kubeVolume) map[string]string {
	t.Helper()
	name, items := volume.Secret.SecretName, volume.Secret.Items
	if volume.ConfigMap.Name != "" {
		name, items = "ConfigMap/"+volume.ConfigMap.Name, volume.ConfigMap.Items
	}
	if name == "" {
		return nil
	}
	require.Contains(t, r.existing, name)
	if items == nil {
		return r.existing[name]
	}
	files := make(map[string]string)
	for _, item := range items {
		require.Contains(t, r.existing[name], item.Key)
		files[item.Path] = r.existing[name][item.Key]
	}
	return files
}
