#!/bin/sh
# Makes the stores in this directory with Java's keytool. Their keys protect nothing.
set -eu
rm -f ./*.jks
key() { keytool -genkeypair -storetype JKS -keyalg EC -validity 36500 -startdate 2020/01/01 "$@"; }
key -keystore one.jks -storepass 'störe pass' -keypass 'störe pass' -alias client -dname CN=only
key -keystore two.jks -storepass store-pass -keypass first-pass -alias First -dname CN=first
key -keystore two.jks -storepass store-pass -keypass second-pass -alias second -dname CN=second
for alias in first second; do
	keytool -exportcert -keystore two.jks -storepass store-pass -alias $alias |
		keytool -importcert -noprompt -storetype JKS -keystore trust.jks -storepass trust-pass -alias $alias
done
# Without -storetype, keytool writes PKCS12 whatever the file's name.
pair() { keytool -genkeypair -validity 36500 -startdate 2020/01/01 -keystore default-two.jks -storepass store-pass "$@"; }
pair -keyalg RSA -keysize 2048 -alias First -dname CN=first
pair -keyalg EC -alias second -dname CN=second
cp default-two.jks default-mixed.jks
keytool -exportcert -keystore two.jks -storepass store-pass -alias first |
	keytool -importcert -noprompt -keystore default-mixed.jks -storepass store-pass -alias trusted
