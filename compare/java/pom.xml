<?xml version="1.0" encoding="UTF-8"?>
<!-- Resolves RocketMQ and JMH, and lints compare/. The script ../run compiles it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <!-- For its plugins, and the release of RocketMQ. -->
  <parent>
    <groupId>brokerstats</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
    <relativePath>../../tests/interop/pom.xml</relativePath>
  </parent>
  <artifactId>compare</artifactId>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-store</artifactId>
      <version>${rocketmq.version}</version>
    </dependency>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-generator-annprocess</artifactId>
      <version>1.37</version>
    </dependency>
  </dependencies>

  <build>
    <directory>../../target/compare/maven</directory>
    <plugins>
      <plugin>
        <artifactId>maven-checkstyle-plugin</artifactId>
        <configuration>
          <configLocation>${project.basedir}/../../tests/interop/checkstyle.xml</configLocation>
          <sourceDirectories>compare</sourceDirectories>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
