//go:build live

package e2e

import (
	"encoding/json"
	"encoding/xml"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const composeDir = "../deploy/compose/"

type composeService struct {
	Image       string
	Command     []string
	Environment map[string]string
	Healthcheck struct{ Test []string }
	Secrets     []struct{ Source, Target string }
	Volumes     []struct{ Type, Source, Target string }
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
}

// composeEnv runs the line in .env.example that writes .env, and returns the variables.
func composeEnv(t *testing.T) []string {
	t.Helper()
	example := fileText(t, composeDir+".env.example")
	dir := filepath.Dir(writeFile(t, ".env.example", example))
	mustRunTool(t, nil, "sh", "-c", `cd "$0" && `+regexp.MustCompile(`\(umask.*`).FindString(example), dir)
	return regexp.MustCompile(`(?m)^\w+=.*`).FindAllString(fileText(t, dir+"/.env"), -1)
}

func composeConfig(t *testing.T, env []string, flags ...string) (string, error) {
	t.Helper()
	args := append([]string{"--file", "deploy/compose/compose.yaml", "--env-file", os.DevNull}, flags...)
	return runTool(t, env, "docker-compose", append(args, "config", "--format", "json")...)
}

func composeServices(t *testing.T, env []string, flags ...string) map[string]composeService {
	t.Helper()
	text, err := composeConfig(t, env, flags...)
	require.NoError(t, err)
	var project struct{ Services map[string]composeService }
	require.NoError(t, json.Unmarshal([]byte(text), &project))
	return project.Services
}

func (s composeService) container(t *testing.T) container {
	t.Helper()
	c := container{command: s.Command, files: make(map[string]string)}
	for name, value := range s.Environment {
		c.env = append(c.env, name+"="+value)
	}
	for _, secret := range s.Secrets {
		c.mounts, c.files[secret.Target] = append(c.mounts, secret.Target), secret.Source
	}
	for _, volume := range s.Volumes {
		if volume.Type != "bind" {
			continue
		}
		c.mounts = append(c.mounts, volume.Target)
		require.NoError(t, filepath.WalkDir(volume.Source, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				c.files[volume.Target+strings.TrimPrefix(path, volume.Source)] = fileText(t, path)
			}
			return err
		}))
	}
	return c
}

func TestComposeConfigurationsAreValid(t *testing.T) {
	t.Parallel()
	env := composeEnv(t)
	services := composeServices(t, env)
	withLangfuse := composeServices(t, append(env, "LANGFUSE_HOST=http://langfuse:3000", "LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=sk"))
	for _, service := range []composeService{services["gputoll"], withLangfuse["gputoll"]} {
		c := service.container(t)
		c.command = []string{"gputoll", "--config", regexp.MustCompile(`GPUTOLL_CONFIG=(\S+)`).FindStringSubmatch(fileText(t, "../Dockerfile"))[1]}
		c.validate(t)
	}
	prometheus := services["prometheus"].container(t).unpack(t)
	assert.Contains(t, mustRunTool(t, nil, "promtool", "check", "config", prometheus.flag("--config.file")), "1 rule files found")
	mustRunTool(t, nil, "amtool", "check-config", services["alertmanager"].container(t).unpack(t).flag("--config.file"))

	grafana := services["grafana"].container(t).files
	boards := regexp.MustCompile(`path: (\S+)`).FindStringSubmatch(grafana["/etc/grafana/provisioning/dashboards/gputoll.yaml"])
	require.NotNil(t, boards)
	assert.Contains(t, grafana, boards[1]+"/gputoll-spend.json")
	for _, file := range []string{"gputoll.yaml", "gputoll-clickhouse.yaml"} {
		variables := regexp.MustCompile(`\$\{?(\w+)`).FindAllStringSubmatch(grafana["/etc/grafana/provisioning/datasources/"+file], -1)
		require.NotEmpty(t, variables, file)
		for _, variable := range variables {
			assert.NotEmpty(t, services["grafana"].Environment[variable[1]], variable[1])
		}
	}
	var reader struct {
		Password struct {
			FromEnv string `xml:"from_env,attr"`
		} `xml:"users>grafana>password"`
	}
	require.NoError(t, xml.Unmarshal([]byte(services["clickhouse"].container(t).files["/etc/clickhouse-server/users.d/grafana.xml"]), &reader))
	assert.Equal(t, services["grafana"].Environment["CLICKHOUSE_PASSWORD"], services["clickhouse"].Environment[reader.Password.FromEnv])
}

func TestComposeOnKafkaHasValidCollectors(t *testing.T) {
	t.Parallel()
	env := append(composeEnv(t), "LANGFUSE_HOST=http://langfuse:3000", "LANGFUSE_PUBLIC_KEY=pk", "LANGFUSE_SECRET_KEY=sk")
	services := composeServices(t, env, "--file", "deploy/compose/compose.kafka.yaml")
	for _, name := range []string{"edge", "trace"} {
		c := services[name].container(t)
		c.command = append([]string{"otelcol-gputoll"}, c.command...)
		c.validate(t)
	}
	c := services["gputoll"].container(t)
	c.command = []string{"gputoll", "--config", "/etc/gputoll/gputoll.yaml"}
	c.validate(t)
	assert.Len(t, services["gputoll"].Ports, 1, "OTLP is the edge's")
}

func TestComposeHealthCheckFollowsTheService(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{})
	check := container{command: composeServices(t, composeEnv(t))["gputoll"].Healthcheck.Test}.unpack(t, "127.0.0.1:4380", s.httpAddr)
	require.Equal(t, []string{"CMD", "gputoll"}, check.command[:2])
	args := append([]string{"--config", s.configFile}, check.command[2:]...)
	output, err := gputoll(t, args...)
	require.NoError(t, err, output)
	s.service.stop(t)
	_, err = gputoll(t, args...)
	require.Error(t, err)
}

func TestComposeHasNoDefaultPasswordAndNoOpenPort(t *testing.T) {
	t.Parallel()
	env := composeEnv(t)
	require.NotEmpty(t, env)
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		_, err := composeConfig(t, append(env, name+"="))
		require.ErrorContains(t, err, name)
	}
	for name, service := range composeServices(t, env) {
		assert.NotEmpty(t, service.Healthcheck.Test, name)
		assert.Regexp(t, `^gputoll:|:v?\d+\.\d+`, service.Image)
		for _, port := range service.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
}
