package lab

import (
	"context"

	"github.com/shakedown/shakedown/internal/env/maven"
)

func kafkaAddon() addon {
	java := debianTree("java-debian", "Java 17", "openjdk-17-jdk-headless", "busybox-static", "bash-static")
	kafka := newPart("kafka-layer", "", digest("scripts/kafka.sh"), []part{java, kafkaJars()}, func(ctx context.Context, dir string, needed []string) error {
		if err := unpack("scripts", dir+"/scripts"); err != nil {
			return err
		}
		return run(ctx, dir, "unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "bash", dir+"/scripts/kafka.sh", needed[0], needed[1])
	})
	return addon{images: newPart("kafka-images", "", []string{imageRecipe}, []part{java, kafka}, func(ctx context.Context, dir string, needed []string) error {
		spec, err := debian(needed[0]).shellImage(ctx, "shakedown.local/kafka:"+maven.KafkaVersion, nil)
		if err != nil {
			return err
		}
		spec.Layers = layerFiles(needed[1:])
		return saveImages(dir, spec)
	})}
}

func kafkaJars() part {
	jars, err := maven.Open("kafka-" + maven.KafkaVersion)
	if err != nil {
		panic(err)
	}
	summary := "Kafka " + maven.KafkaVersion + ", from Maven Central by mvn, which keeps a copy in its own repository"
	if !maven.Installed() {
		summary = "maven and Java, on this machine itself, with apt-get\n" + summary
	}
	return part{jars.Entry(), summary, jars.Build}
}
