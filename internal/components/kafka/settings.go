package kafka

import "context"

// CheckSettings returns why an input or an output, as kind says, could not be built from this YAML. It opens no connection.
func CheckSettings(ctx context.Context, kind, settings string) error {
	if kind == "input" {
		return checkInput(ctx, settings)
	}
	return checkOutput(ctx, settings)
}

func checkInput(ctx context.Context, settings string) error {
	conf, err := inputSpec().ParseYAML(settings, nil)
	if err != nil {
		return err
	}
	input, err := newInput(conf, conf.Resources())
	if err != nil {
		return err
	}
	return input.Close(ctx)
}

func checkOutput(ctx context.Context, settings string) error {
	conf, err := outputSpec(1).ParseYAML(settings, nil)
	if err != nil {
		return err
	}
	output, _, _, err := newOutput(conf, conf.Resources())
	if err != nil {
		return err
	}
	return output.Close(ctx)
}
