package langfuseexporter

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/gputoll/gputoll/exporters/langfuseexporter/internal/metadata"
)

const (
	mainProject = "default"
	otlpPath    = "/api/public/otel"
	tracesPath  = "/v1/traces"
)

// Config is the configuration of langfuse.
type Config struct {
	// Directory holds the dead letters. When empty, what Langfuse refuses for good is only counted.
	Directory       string `mapstructure:"directory"`
	DeadLetterBytes int64  `mapstructure:"dead_letter_bytes"`
	// MinFreeBytes is the space on Directory's disk that is left to metering. Zero reserves none.
	MinFreeBytes int64 `mapstructure:"min_free_bytes"`

	// Host is the base URL of Langfuse. It has no default, so that spans never leave by accident.
	Host      string                 `mapstructure:"host"`
	PublicKey configopaque.String    `mapstructure:"public_key"`
	SecretKey configopaque.String    `mapstructure:"secret_key"`
	TLS       configtls.ClientConfig `mapstructure:"tls"`
	// Timeout limits one HTTP request. Zero means no limit.
	Timeout time.Duration `mapstructure:"timeout"`
	// Headers go to Host only: they can hold a proxy's credentials.
	Headers configopaque.MapList `mapstructure:"headers,omitempty"`
	// Queue and Retry apply to each project apart.
	Queue configoptional.Optional[exporterhelper.QueueBatchConfig] `mapstructure:"sending_queue"`
	Retry configretry.BackOffConfig                                `mapstructure:"retry_on_failure"`
	// MakeRoot is for callers that send a traceparent and no spans: the top span of each request loses its parent.
	MakeRoot bool `mapstructure:"make_root"`
	// Projects take the spans of their teams. All other spans go to Host.
	Projects []Project `mapstructure:"projects"`
}

// Project is a further Langfuse project.
type Project struct {
	// Name labels the project's metrics and names its queue on disk.
	Name  string   `mapstructure:"name"`
	Teams []string `mapstructure:"teams"`
	// Host is the main host when empty.
	Host      string              `mapstructure:"host"`
	PublicKey configopaque.String `mapstructure:"public_key"`
	SecretKey configopaque.String `mapstructure:"secret_key"`
	// MakeRoot turns Config.MakeRoot on for these teams alone.
	MakeRoot bool `mapstructure:"make_root"`
}

func (c *Config) makesRoot(team string) bool {
	return c.MakeRoot || slices.ContainsFunc(c.Projects, func(p Project) bool { return p.MakeRoot && slices.Contains(p.Teams, team) })
}

// NewDefaultConfig returns the defaults.
func NewDefaultConfig() *Config {
	retry := configretry.NewDefaultBackOffConfig()
	retry.InitialInterval, retry.MaxElapsedTime = time.Second, 0

	return &Config{
		TLS: configtls.NewDefaultClientConfig(), Timeout: 30 * time.Second, DeadLetterBytes: 256 << 20,
		Queue: metadata.NewDefaultSendingQueueConfig(), Retry: retry,
	}
}

// allProjects lists the main project first.
func (c *Config) allProjects() []Project {
	all := append([]Project{{Name: mainProject, PublicKey: c.PublicKey, SecretKey: c.SecretKey}}, c.Projects...)
	for i := range all {
		all[i].Host = cmp.Or(all[i].Host, c.Host)
	}
	return all
}

var (
	projectName = regexp.MustCompile(`^[\w.-]{1,64}$`)
	ownHeaders  = []string{"authorization", "content-type", "content-encoding"}
)

// Validate implements xconfmap.Validator.
func (c *Config) Validate() error {
	all := c.allProjects()
	if err := all[0].checkAccess(); err != nil {
		return err
	}
	switch {
	case c.Timeout < 0:
		return errors.New("timeout must not be negative")
	case c.DeadLetterBytes < 0 || c.MinFreeBytes < 0:
		return errors.New("dead_letter_bytes and min_free_bytes must not be negative")
	case c.MinFreeBytes > 0 && c.Directory == "":
		return errors.New("min_free_bytes needs a directory, whose disk it watches")
	}
	for _, header := range c.Headers {
		if slices.Contains(ownHeaders, strings.ToLower(header.Name)) {
			return fmt.Errorf("headers must not set %s, which the exporter writes", header.Name)
		}
	}
	names, projectOf := map[string]bool{mainProject: true}, make(map[string]string)
	for _, project := range all[1:] {
		// Names become file names, and some file systems ignore case.
		folded := strings.ToLower(project.Name)
		switch {
		case !projectName.MatchString(project.Name):
			return fmt.Errorf("projects: name %q must be 1 to 64 letters, digits, dots, dashes or underscores", project.Name)
		case names[folded]:
			return fmt.Errorf("projects: name %q is taken", project.Name)
		case len(project.Teams) == 0 || slices.Contains(project.Teams, ""):
			return fmt.Errorf("project %q: teams must list one or more team ids", project.Name)
		}
		names[folded] = true
		if err := project.checkAccess(); err != nil {
			return fmt.Errorf("project %q: %w", project.Name, err)
		}
		for _, team := range project.Teams {
			if other, taken := projectOf[team]; taken {
				return fmt.Errorf("team %q is listed in project %q and again in %q", team, other, project.Name)
			}
			projectOf[team] = project.Name
		}
	}
	return nil
}

// checkAccess never quotes the host, which could hold a password.
func (p Project) checkAccess() error {
	u, err := url.Parse(p.Host)
	switch {
	case p.Host == "":
		return errors.New("host is required")
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return errors.New("host must be a URL such as https://langfuse.example.com")
	case u.User != nil || strings.ContainsAny(p.Host, "?#"):
		return errors.New("host must not hold credentials, a query or a fragment")
	case p.PublicKey == "":
		return errors.New("public_key is required")
	case p.SecretKey == "":
		return errors.New("secret_key is required")
	}
	return nil
}

// endpointOf also takes the two longer forms that OTLP exporters are configured with.
func endpointOf(host string) string {
	base := strings.TrimSuffix(strings.TrimRight(host, "/"), otlpPath+tracesPath)
	return strings.TrimSuffix(base, otlpPath) + otlpPath + tracesPath
}
