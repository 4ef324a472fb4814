package ingestextension

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/admission"
	"github.com/gputoll/gputoll/extensions/ingestextension/internal/split"
)

const (
	exportMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

	// gRPC reads and decompresses a whole message before it tells its size, so only maxReading calls do that at a time.
	maxReading = 2
	// A call that waits for its turn buffers up to streamWindow.
	maxWaiting, streamWindow, connectionWindow = 256, 256 << 10, 16 << 20
)

// grpcGate admits exports over gRPC. An interceptor alone would see them only after decoding, so it takes four hooks:
// the tap makes a call cancelable, the stats handler holds it back before it is read, the codec leaves
// its message undecoded, and the interceptor, which runs after authentication, decodes that piece by piece.
type grpcGate struct {
	encoding.CodecV2
	ingest  *ingest
	reading *admission.Budget
	// undecoded maps a pdata request to its mem.BufferSlice. The codec has no context to keep it in.
	undecoded sync.Map
}

// pdataRequest is the Collector's request of any signal.
type pdataRequest interface{ UnmarshalProto([]byte) error }

// call is the state of one unary RPC. Only its goroutine uses it.
type call struct {
	cancel  context.CancelCauseFunc
	turn    *admission.Lease
	request pdataRequest
	// intercepted is set once refusals are the interceptor's to count.
	intercepted bool
}

type callKey struct{}

func (c *call) evict() { c.cancel(errEvicted) }

func (e *ingest) GetGRPCServerOptions(context.Context) ([]grpc.ServerOption, error) {
	g := &grpcGate{CodecV2: encoding.GetCodecV2(proto.Name), ingest: e, reading: admission.NewBudget(maxReading)}
	return []grpc.ServerOption{
		grpc.InTapHandle(g.tap), grpc.StatsHandler(g), grpc.ForceServerCodecV2(g), grpc.ChainUnaryInterceptor(g.intercept),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
	}, nil
}

func (g *grpcGate) tap(ctx context.Context, info *tap.Info) (context.Context, error) {
	if info.FullMethodName != exportMethod {
		return context.WithValue(ctx, callKey{}, &call{}), nil
	}
	if g.reading.Waiting() >= maxWaiting {
		return ctx, g.refuse(ctx, admission.ErrBusy)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, callKey{}, &call{cancel: cancel}), nil
}

func (*grpcGate) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (*grpcGate) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (*grpcGate) HandleConn(context.Context, stats.ConnStats)                       {}

func (g *grpcGate) HandleRPC(ctx context.Context, event stats.RPCStats) {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok {
		return
	}
	switch event := event.(type) {
	case *stats.Begin:
		// A canceled call can still read and decompress what it has buffered, so it needs a turn too.
		for c.cancel != nil && c.turn == nil {
			var err error
			if c.turn, err = g.reading.Acquire(context.WithoutCancel(ctx), 1, c.evict); err != nil {
				c.cancel(err)
			}
		}
	case *stats.InPayload:
		c.request, _ = event.Payload.(pdataRequest)
	case *stats.End:
		g.take(c.request).Free()
		c.turn.Release()
		if c.cancel == nil || c.intercepted {
			return
		}
		if cause := context.Cause(ctx); errors.Is(cause, errEvicted) || errors.Is(cause, admission.ErrBusy) {
			_ = g.refuse(ctx, cause) // gRPC has answered CANCELLED, which senders retry
		} else if s := status.Convert(event.Error); s.Code() == codes.ResourceExhausted {
			_ = g.refuse(ctx, fmt.Errorf("%w: %s", split.ErrTooLarge, s.Message()))
		}
	}
}

// Unmarshal implements encoding.CodecV2.
func (g *grpcGate) Unmarshal(data mem.BufferSlice, v any) error {
	request, ok := v.(pdataRequest)
	if !ok {
		return g.CodecV2.Unmarshal(data, v)
	}
	g.take(request).Free() // of a sender that wrongly sends two
	data.Ref()
	g.undecoded.Store(request, data)
	return nil
}

func (g *grpcGate) take(request pdataRequest) mem.BufferSlice {
	stored, _ := g.undecoded.LoadAndDelete(request)
	data, _ := stored.(mem.BufferSlice)
	return data
}

func (g *grpcGate) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	c, ok := ctx.Value(callKey{}).(*call)
	if !ok || c.request == nil {
		return handler(ctx, request)
	}
	c.intercepted = true
	data := g.take(c.request)
	if c.cancel == nil { // another signal
		err = g.CodecV2.Unmarshal(data, request)
		if data.Free(); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
		return handler(ctx, request)
	}

	b := body{limiter: g.ingest.limiter}
	defer b.release()
	if size := data.Len(); size > b.limiter.maxBytes {
		err = overBytes(int64(b.limiter.maxBytes))
	} else if b.lease, err = b.limiter.reserve(ctx, size, 0, nil); err == nil {
		b.data = getBuffer(size)[:size]
		data.CopyTo(b.data)
	}
	data.Free()
	c.turn.Release()
	if err == nil && ctx.Err() != nil {
		err = admission.ErrBusy
	}
	if err != nil {
		return nil, g.refuse(ctx, err)
	}

	var handlerErr error
	err = b.limiter.deliver(ctx, split.Proto{}, b.data, func(piece []byte) error {
		// The handler takes only pdata's own request type, which is internal.
		decoded := reflect.New(reflect.TypeOf(request).Elem()).Interface().(pdataRequest)
		if err := decoded.UnmarshalProto(piece); err != nil {
			return err
		}
		response, handlerErr = handler(ctx, decoded)
		return handlerErr
	})
	if err != nil && handlerErr == nil {
		return nil, g.refuse(ctx, err)
	}
	return response, handlerErr
}

func (g *grpcGate) refuse(ctx context.Context, cause error) error {
	var sender string
	if p, ok := peer.FromContext(ctx); ok {
		sender = p.Addr.String()
	}
	_, answer := g.ingest.refuse(ctx, sender, cause)
	return answer.Err()
}
