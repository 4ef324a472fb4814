// Package demo runs the real pipeline on recorded and simulated traffic, with a stand-in for Langfuse.
package demo

import (
	"cmp"
	"context"
	_ "embed" // the configuration
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/app"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/web"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/standin/loopback"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

//go:embed demo.yaml
var configuration string

// Session is a running demo that has played its recording.
type Session struct {
	Client   *api.Client
	Requests int
	// Trace is one trace as Langfuse received it.
	Trace []langfusetest.Observation
	// ResponseID is the id of that trace's request.
	ResponseID string

	otlp    string
	started time.Time
	company *company
	// running ends when gputoll stops: on an interrupt, or because it failed.
	running context.Context
}

// patience is how long each step may take on a busy machine.
const patience = 5 * time.Minute

// recordedFor is longer than the recording. Until Serve, the ledger has nothing else in so much time before the start.
const recordedFor = 10 * time.Minute

// RecordedUsage returns the recording's usage by team.
func (s *Session) RecordedUsage(ctx context.Context) (*api.Usage, error) {
	return s.Client.Usage(ctx, s.started.Add(-recordedFor).UTC().Format(time.RFC3339), "", "team")
}

// Options say how to run the demo.
type Options struct {
	// Listen is the address of the page and the API. The default is a free port on loopback.
	Listen string
	// Company adds the weeks of simulated traffic that Serve needs.
	Company bool
	Log     io.Writer
}

// listeners keeps OTLP off the port that the user chose for the page, which looks free until gputoll starts.
func listeners(chosen, free, otherFree string) config.Listen {
	if _, port, _ := strings.Cut(free, ":"); strings.HasSuffix(chosen, ":"+port) {
		free = otherFree
	}
	return config.Listen{HTTP: cmp.Or(chosen, otherFree), OTLPHTTP: free}
}

func configure(now time.Time, listen config.Listen) (*config.Config, error) {
	cfg, err := config.Parse([]byte(strings.NewReplacer(
		"COMPANY_START", companyStart(now).Format(time.DateOnly), "RECORDING_START", now.Add(-recordedFor).UTC().Format(time.RFC3339),
		"SIMULATION_START", companyStart(now).Add(-simulatedAgo).Format(time.RFC3339),
	).Replace(configuration)))
	if err != nil {
		return nil, err
	}
	cfg.Listen, cfg.Statements.Issuer = listen, web.SampleIssuer
	address, err := netip.ParseAddrPort(strings.Replace(listen.HTTP, "localhost:", "127.0.0.1:", 1))
	if err != nil || address.Port() == 0 || !address.Addr().IsLoopback() {
		return nil, fmt.Errorf("cannot listen on %q: the demo has no tokens, so it needs a port on loopback, such as 127.0.0.1:4380", listen.HTTP)
	}
	return cfg, nil
}

// Run starts gputoll, plays the recording, calls show, and removes all that it made.
func Run(ctx context.Context, options Options, show func(*Session) error) error {
	project := langfusetest.Project{PublicKey: "pk-lf-demo", SecretKey: "demo"}
	langfuse := langfusetest.New(project)
	defer langfuse.Close()
	addresses, err := loopback.FreeAddresses(ctx, 2)
	if err != nil {
		return err
	}
	now := time.Now().Truncate(time.Second)
	cfg, err := configure(now, listeners(options.Listen, addresses[0], addresses[1]))
	if err != nil {
		return err
	}
	cfg.Langfuse = config.Langfuse{Host: langfuse.URL, PublicKey: project.PublicKey, SecretKey: "demo"}
	if cfg.DataDir, err = os.MkdirTemp("", "gputoll-demo"); err != nil {
		return err
	}
	defer os.RemoveAll(cfg.DataDir)
	var simulated *company
	if options.Company {
		simulated = newCompany(now)
		if err := simulated.seed(ctx, cfg, now.Add(-recordedFor)); err != nil {
			return err
		}
	}

	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() {
		err := app.Run(ctx, app.Options{Config: cfg, Collector: true, Log: options.Log})
		stop()
		stopped <- err
	}()
	session, err := play(ctx, cfg, langfuse)
	if err == nil {
		session.started, session.company, session.running = now, simulated, ctx
		err = show(session)
	}
	stop()
	// When gputoll itself failed, the demo's own error only repeats that.
	return cmp.Or(<-stopped, err)
}

func play(ctx context.Context, cfg *config.Config, langfuse *langfusetest.Server) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	recording, err := recordings.Load(recordings.OTel)
	if err != nil {
		return nil, err
	}
	session := &Session{Client: &api.Client{URL: "http://" + cfg.Listen.HTTP}, Requests: len(recording.Truth)}
	session.ResponseID = responseOf(recording, "prefix-cache-warm")
	if err := loopback.Await(ctx, func() error { _, err := session.Client.Do(ctx, http.MethodGet, "/readyz", nil); return err }); err != nil {
		return nil, err
	}
	session.otlp = "http://" + cfg.Listen.OTLPHTTP + "/v1/traces"
	sender := replay.Sender{URL: session.otlp, HTTP: http.DefaultClient}
	shift := time.Since(recording.Batches[len(recording.Batches)-1].Arrived)
	for _, batch := range recording.Batches {
		replay.Shift(batch.Traces, shift)
		if err := sender.Send(ctx, batch.Traces); err != nil {
			return nil, err
		}
	}
	// Usage is sent long before the grace ends, so once the trace has arrived the ledger is whole.
	return session, loopback.Await(ctx, func() error {
		if session.Trace = traceOf(langfuse.Observations(), session.ResponseID); session.Trace == nil {
			return errors.New("the trace has not reached the stand-in for Langfuse")
		}
		return nil
	})
}

func responseOf(recording *recordings.Recording, scenario string) string {
	for _, request := range recording.Truth {
		if request.Scenario == scenario {
			return request.ResponseID
		}
	}
	return ""
}
