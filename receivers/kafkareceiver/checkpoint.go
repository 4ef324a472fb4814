package kafkareceiver

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gputoll/gputoll/internal/model/partition"
)

// checkpoint says that whatever the records before Next have released is delivered. Its JSON, the commit's metadata, is a stored format.
type checkpoint struct {
	// From is where a replay begins, and the committed offset. It is negative when there is none.
	From int64 `json:"-"`
	Next int64 `json:"next"`
	// State is nil when there is nothing to replay.
	State *partition.State `json:"state"`
}

// checkpointOf takes an offset without our metadata, as an operator's reset leaves it, as the place to begin afresh.
func checkpointOf(offset int64, metadata *string) checkpoint {
	c := checkpoint{From: offset}
	if metadata == nil || json.Unmarshal([]byte(*metadata), &c) != nil || c.State == nil || offset < 0 || c.Next < offset {
		return checkpoint{From: offset, Next: offset}
	}
	return c
}

func (c checkpoint) commit(ctx context.Context, group *kgo.Client, topic string) error {
	metadata, err := json.Marshal(c)
	if err != nil {
		return err
	}
	ctx = kgo.PreCommitFnContext(ctx, func(request *kmsg.OffsetCommitRequest) error {
		for _, t := range request.Topics {
			for i := range t.Partitions {
				t.Partitions[i].Metadata = new(string(metadata))
			}
		}
		return nil
	})
	offsets := map[string]map[int32]kgo.EpochOffset{topic: {0: {Epoch: -1, Offset: c.From}}}
	group.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, t := range response.Topics {
			for _, p := range t.Partitions {
				err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	})
	return err
}
