package usageexporter

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper/xexporterhelper"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costclient"
)

// readsOnlyV1 is how a cost service from before format version 2 refuses a batch.
const readsOnlyV1 = "the batch has format version 2 and this release reads 1"

type sender struct {
	client *costclient.Client
	log    *zap.Logger
	// downgraded is set while the cost service reads only format version 1, so that this is logged once.
	downgraded atomic.Bool
}

// send retries every refusal. A wrong token, address or release can be put right, and usage must outlast that.
func (s *sender) send(ctx context.Context, request xexporterhelper.Request) error {
	b := request.(*batch)
	if b.count == 0 {
		return nil
	}
	err := s.post(ctx, b.data)
	if err == nil {
		s.downgraded.Store(false)
	}
	refusal, refused := errors.AsType[*costclient.StatusError](err)
	if !refused || (refusal.Status != http.StatusRequestEntityTooLarge && refusal.Status != http.StatusBadRequest) {
		return err
	}
	sightings, decodeErr := sighting.DecodeBatch(b.data)
	if decodeErr != nil {
		return consumererror.NewPermanent(decodeErr) // damaged in the queue
	}
	if strings.Contains(refusal.Body, readsOnlyV1) {
		return s.sendV1(ctx, sightings, err)
	}
	if refusal.Status == http.StatusBadRequest || len(sightings) == 1 {
		return err
	}
	for half := range slices.Chunk(sightings, (len(sightings)+1)/2) {
		if err := s.send(ctx, batchOf(half)); err != nil {
			return err // the ledger ignores what is sent twice
		}
	}
	return nil
}

// sendV1 keeps usage flowing to an older cost service. Waiting for its upgrade would fill the queue.
func (s *sender) sendV1(ctx context.Context, sightings []*sighting.Sighting, refusal error) error {
	if !s.downgraded.Swap(true) {
		s.log.Warn("The cost service is an older release than this collector. Until it is upgraded, usage is sent "+
			"in format version 1, which has no organization or replica", zap.Error(refusal))
	}
	return s.post(ctx, sighting.EncodeV1Batch(sightings))
}

func (s *sender) post(ctx context.Context, batch []byte) error {
	return s.client.Post(ctx, sighting.Route, sighting.ContentType, bytes.NewReader(batch))
}
