package attachmentprocessor

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/portion"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type processor struct {
	conf       Config
	downloader *attachmentapi.Downloader
	watch      *watch
	log        *service.Logger
	stream     hosting.Stream
	withdraw   func()
}

// New makes the processor from a config that follows Spec.
func New(parsed *service.ParsedConfig, res *service.Resources) (service.BatchProcessor, error) {
	conf, err := Parse(parsed)
	if err != nil {
		return nil, err
	}
	client, err := connection.NewClient(parsed, res)
	if err != nil {
		return nil, err
	}
	return &processor{
		conf: conf, downloader: &attachmentapi.Downloader{Client: client, MaxSize: conf.MaxSize, Patience: conf.SettleTime},
		watch: newWatch(res, client), log: res.Logger(), stream: hosting.StreamOf(res), withdraw: portion.Announce(res, conf.weigh),
	}, nil
}

func (p *processor) ProcessBatch(ctx context.Context, batch service.MessageBatch) ([]service.MessageBatch, error) {
	out, failures := slices.Clone(batch), make([]error, len(batch))
	downloads, running := errgroup.WithContext(ctx)
	downloads.SetLimit(p.downloader.Client.MaxConcurrent())
	for i, id := range writeoutput.Interpolate(batch, "sys_id", p.conf.SysID) {
		if passes(batch[i]) {
			continue
		}
		downloads.Go(func() error {
			out[i], failures[i] = p.download(running, batch[i], id)
			if _, rejected := errors.AsType[*apply.Rejection](failures[i]); rejected {
				return nil
			}
			return failures[i]
		})
	}
	if err := downloads.Wait(); err != nil {
		return nil, p.stop(ctx, err)
	}
	for i, failure := range failures {
		if rejection, rejected := errors.AsType[*apply.Rejection](failure); rejected {
			p.log.Warnf("A message goes on without its file, flagged as failed: %v", rejection)
			out[i].MetaSetMut(meta.ErrorClass, string(rejection.Class))
			out[i].SetError(rejection)
		}
	}
	return []service.MessageBatch{out}, nil
}

// download returns a copy of the message with the file in it, or else the message itself.
func (p *processor) download(ctx context.Context, msg *service.Message, id writeoutput.Interpolated) (*service.Message, error) {
	var file attachmentapi.File
	var bytes []byte
	err := p.watch.over(ctx, func(ctx context.Context, held func(error)) (err error) {
		if id.Err != nil {
			return apply.Reject(apply.ClassInvalid, "%w", id.Err)
		}
		file, bytes, err = p.downloader.Download(ctx, id.Text, held)
		if table := p.conf.otherTable(msg); table != "" && servicenow.KindOf(err) == servicenow.KindNotFound {
			return apply.Reject(apply.ClassInvalid, "the message is a row of %.80q, not of %s; "+
				"keep such rows from the processor with a switch, or set its sys_id to the attachment's", table, attachmentapi.Table)
		}
		return err
	})
	if err == nil {
		msg = msg.Copy() // The input may keep its own until much later.
		msg.SetBytes(bytes)
		msg.MetaDelete(meta.Schema)
	}
	if file.SysID != "" {
		setDetails(msg, file)
	}
	return msg, err
}

// stop returns only once nothing takes the batch, since a processor cannot nack.
func (p *processor) stop(ctx context.Context, err error) error {
	if errors.Is(err, attachmentapi.ErrNeverWorked) {
		p.log.Error(err.Error())
		p.stream.Fail(err)
	}
	<-ctx.Done()
	time.Sleep(hosting.StopLinger)
	return err
}

func (p *processor) Close(context.Context) error {
	p.withdraw()
	p.watch.leave()
	p.downloader.Client.Close()
	return nil
}
