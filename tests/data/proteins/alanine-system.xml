<?xml version="1.0" ?>
<System openmmVersion="8.6.1" type="System" version="1">
	<PeriodicBoxVectors>
		<A x="2.2" y="0" z="0"/>
		<B x="0" y="2.2" z="0"/>
		<C x="0" y="0" z="2.2"/>
	</PeriodicBoxVectors>
	<Particles>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="16"/>
		<Particle mass="14.01"/>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="16"/>
		<Particle mass="14.01"/>
		<Particle mass="1.008"/>
		<Particle mass="12.01"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="16"/>
		<Particle mass="1.008"/>
		<Particle mass="1.008"/>
		<Particle mass="0">
			<ThreeParticleAverageSite p1="22" p2="23" p3="24" w1=".7045587810585758" w2=".1477206094707121" w3=".1477206094707121"/>
		</Particle>
	</Particles>
	<Constraints>
		<Constraint d=".101" p1="17" p2="16"/>
		<Constraint d=".10900000000000001" p1="19" p2="18"/>
		<Constraint d=".10900000000000001" p1="20" p2="18"/>
		<Constraint d=".10900000000000001" p1="21" p2="18"/>
		<Constraint d=".101" p1="7" p2="6"/>
		<Constraint d=".10900000000000001" p1="9" p2="8"/>
		<Constraint d=".10900000000000001" p1="11" p2="10"/>
		<Constraint d=".10900000000000001" p1="12" p2="10"/>
		<Constraint d=".10900000000000001" p1="13" p2="10"/>
		<Constraint d=".10900000000000001" p1="1" p2="0"/>
		<Constraint d=".10900000000000001" p1="2" p2="1"/>
		<Constraint d=".10900000000000001" p1="3" p2="1"/>
		<Constraint d=".087243313" p1="23" p2="22"/>
		<Constraint d=".13712051" p1="24" p2="23"/>
		<Constraint d=".087243313" p1="24" p2="22"/>
	</Constraints>
	<Forces>
		<Force forceGroup="0" name="HarmonicBondForce" type="HarmonicBondForce" usesPeriodic="0" version="2">
			<Bonds>
				<Bond d=".1449" k="282001.60000000003" p1="18" p2="16"/>
				<Bond d=".1449" k="282001.60000000003" p1="8" p2="6"/>
				<Bond d=".1526" k="259408.00000000003" p1="10" p2="8"/>
				<Bond d=".1522" k="265265.60000000003" p1="14" p2="8"/>
				<Bond d=".1335" k="410032.00000000006" p1="14" p2="16"/>
				<Bond d=".12290000000000001" k="476976.00000000006" p1="15" p2="14"/>
				<Bond d=".1522" k="265265.60000000003" p1="4" p2="1"/>
				<Bond d=".1335" k="410032.00000000006" p1="4" p2="6"/>
				<Bond d=".12290000000000001" k="476976.00000000006" p1="5" p2="4"/>
				<Bond d=".015939833" k="462750.4" p1="25" p2="22"/>
			</Bonds>
		</Force>
		<Force forceGroup="0" name="HarmonicAngleForce" type="HarmonicAngleForce" usesPeriodic="0" version="2">
			<Angles>
				<Angle a="2.06018753" k="418.40000000000003" p1="18" p2="16" p3="17"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="19" p2="18" p3="16"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="20" p2="18" p3="16"/>
				<Angle a="1.91113635" k="292.88" p1="20" p2="18" p3="19"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="21" p2="18" p3="16"/>
				<Angle a="1.91113635" k="292.88" p1="21" p2="18" p3="19"/>
				<Angle a="1.91113635" k="292.88" p1="21" p2="18" p3="20"/>
				<Angle a="2.06018753" k="418.40000000000003" p1="8" p2="6" p3="7"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="9" p2="8" p3="6"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="10" p2="8" p3="9"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="11" p2="10" p3="8"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="12" p2="10" p3="8"/>
				<Angle a="1.91113635" k="292.88" p1="12" p2="10" p3="11"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="13" p2="10" p3="8"/>
				<Angle a="1.91113635" k="292.88" p1="13" p2="10" p3="11"/>
				<Angle a="1.91113635" k="292.88" p1="13" p2="10" p3="12"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="14" p2="8" p3="9"/>
				<Angle a="2.094396" k="418.40000000000003" p1="14" p2="16" p3="17"/>
				<Angle a="1.91113635" k="292.88" p1="2" p2="1" p3="0"/>
				<Angle a="1.91113635" k="292.88" p1="3" p2="1" p3="0"/>
				<Angle a="1.91113635" k="292.88" p1="3" p2="1" p3="2"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="4" p2="1" p3="0"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="4" p2="1" p3="2"/>
				<Angle a="1.91113635" k="418.40000000000003" p1="4" p2="1" p3="3"/>
				<Angle a="2.094396" k="418.40000000000003" p1="4" p2="6" p3="7"/>
				<Angle a="2.03505478" k="585.76" p1="8" p2="14" p3="16"/>
				<Angle a="1.91462701" k="669.44" p1="10" p2="8" p3="6"/>
				<Angle a="1.92160833" k="527.184" p1="14" p2="8" p3="6"/>
				<Angle a="1.93906163" k="527.184" p1="14" p2="8" p3="10"/>
				<Angle a="2.12755727" k="418.40000000000003" p1="14" p2="16" p3="18"/>
				<Angle a="2.10137732" k="669.44" p1="15" p2="14" p3="8"/>
				<Angle a="2.14501057" k="669.44" p1="15" p2="14" p3="16"/>
				<Angle a="2.03505478" k="585.76" p1="1" p2="4" p3="6"/>
				<Angle a="2.12755727" k="418.40000000000003" p1="4" p2="6" p3="8"/>
				<Angle a="2.10137732" k="669.44" p1="5" p2="4" p3="1"/>
				<Angle a="2.14501057" k="669.44" p1="5" p2="4" p3="6"/>
			</Angles>
		</Force>
		<Force forceGroup="0" name="PeriodicTorsionForce" type="PeriodicTorsionForce" usesPeriodic="0" version="2">
			<Torsions>
				<Torsion k="0" p1="19" p2="18" p3="16" p4="17" periodicity="2" phase="0"/>
				<Torsion k="0" p1="20" p2="18" p3="16" p4="17" periodicity="2" phase="0"/>
				<Torsion k="0" p1="21" p2="18" p3="16" p4="17" periodicity="2" phase="0"/>
				<Torsion k="10.46" p1="8" p2="14" p3="16" p4="17" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="9" p2="8" p3="6" p4="7" periodicity="2" phase="0"/>
				<Torsion k="0" p1="9" p2="8" p3="14" p4="16" periodicity="2" phase="0"/>
				<Torsion k="0" p1="10" p2="8" p3="6" p4="7" periodicity="2" phase="0"/>
				<Torsion k=".6508444463040001" p1="11" p2="10" p3="8" p4="6" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="11" p2="10" p3="8" p4="9" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="12" p2="10" p3="8" p4="6" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="12" p2="10" p3="8" p4="9" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="13" p2="10" p3="8" p4="6" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="13" p2="10" p3="8" p4="9" periodicity="3" phase="0"/>
				<Torsion k="0" p1="14" p2="8" p3="6" p4="7" periodicity="2" phase="0"/>
				<Torsion k=".6508444463040001" p1="14" p2="8" p3="10" p4="11" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="14" p2="8" p3="10" p4="12" periodicity="3" phase="0"/>
				<Torsion k=".6508444463040001" p1="14" p2="8" p3="10" p4="13" periodicity="3" phase="0"/>
				<Torsion k="0" p1="14" p2="16" p3="18" p4="19" periodicity="2" phase="0"/>
				<Torsion k="0" p1="14" p2="16" p3="18" p4="20" periodicity="2" phase="0"/>
				<Torsion k="0" p1="14" p2="16" p3="18" p4="21" periodicity="2" phase="0"/>
				<Torsion k="0" p1="15" p2="14" p3="8" p4="9" periodicity="1" phase="0"/>
				<Torsion k="0" p1="15" p2="14" p3="8" p4="9" periodicity="2" phase="0"/>
				<Torsion k="0" p1="15" p2="14" p3="8" p4="9" periodicity="3" phase="3.141594"/>
				<Torsion k="8.368" p1="15" p2="14" p3="16" p4="17" periodicity="1" phase="0"/>
				<Torsion k="10.46" p1="15" p2="14" p3="16" p4="17" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="0" p2="1" p3="4" p4="6" periodicity="2" phase="0"/>
				<Torsion k="10.46" p1="1" p2="4" p3="6" p4="7" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="2" p2="1" p3="4" p4="6" periodicity="2" phase="0"/>
				<Torsion k="0" p1="3" p2="1" p3="4" p4="6" periodicity="2" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="9" periodicity="2" phase="0"/>
				<Torsion k="3.3472000000000004" p1="0" p2="1" p3="4" p4="5" periodicity="1" phase="0"/>
				<Torsion k="0" p1="0" p2="1" p3="4" p4="5" periodicity="2" phase="0"/>
				<Torsion k=".33472" p1="0" p2="1" p3="4" p4="5" periodicity="3" phase="3.141594"/>
				<Torsion k="3.3472000000000004" p1="5" p2="4" p3="1" p4="2" periodicity="1" phase="0"/>
				<Torsion k="0" p1="5" p2="4" p3="1" p4="2" periodicity="2" phase="0"/>
				<Torsion k=".33472" p1="5" p2="4" p3="1" p4="2" periodicity="3" phase="3.141594"/>
				<Torsion k="3.3472000000000004" p1="5" p2="4" p3="1" p4="3" periodicity="1" phase="0"/>
				<Torsion k="0" p1="5" p2="4" p3="1" p4="3" periodicity="2" phase="0"/>
				<Torsion k=".33472" p1="5" p2="4" p3="1" p4="3" periodicity="3" phase="3.141594"/>
				<Torsion k="8.368" p1="5" p2="4" p3="6" p4="7" periodicity="1" phase="0"/>
				<Torsion k="10.46" p1="5" p2="4" p3="6" p4="7" periodicity="2" phase="3.141594"/>
				<Torsion k="4.6024" p1="14" p2="18" p3="16" p4="17" periodicity="2" phase="3.141594"/>
				<Torsion k="4.6024" p1="4" p2="8" p3="6" p4="7" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="6" p2="8" p3="14" p4="16" periodicity="1" phase="3.141594"/>
				<Torsion k="0" p1="6" p2="8" p3="14" p4="16" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="6" p2="8" p3="14" p4="16" periodicity="3" phase="3.141594"/>
				<Torsion k="0" p1="6" p2="8" p3="14" p4="16" periodicity="4" phase="0"/>
				<Torsion k="10.46" p1="8" p2="14" p3="16" p4="18" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="10" p2="8" p3="14" p4="16" periodicity="1" phase="0"/>
				<Torsion k="0" p1="10" p2="8" p3="14" p4="16" periodicity="2" phase="0"/>
				<Torsion k="0" p1="10" p2="8" p3="14" p4="16" periodicity="3" phase="0"/>
				<Torsion k="0" p1="10" p2="8" p3="14" p4="16" periodicity="4" phase="0"/>
				<Torsion k="0" p1="15" p2="14" p3="8" p4="6" periodicity="2" phase="0"/>
				<Torsion k="0" p1="15" p2="14" p3="8" p4="10" periodicity="2" phase="0"/>
				<Torsion k="10.46" p1="15" p2="14" p3="16" p4="18" periodicity="2" phase="3.141594"/>
				<Torsion k="10.46" p1="1" p2="4" p3="6" p4="8" periodicity="2" phase="3.141594"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="10" periodicity="1" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="10" periodicity="2" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="10" periodicity="3" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="10" periodicity="4" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="14" periodicity="1" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="14" periodicity="2" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="14" periodicity="3" phase="0"/>
				<Torsion k="0" p1="4" p2="6" p3="8" p4="14" periodicity="4" phase="0"/>
				<Torsion k="10.46" p1="5" p2="4" p3="6" p4="8" periodicity="2" phase="3.141594"/>
				<Torsion k="43.932" p1="8" p2="16" p3="14" p4="15" periodicity="2" phase="3.141594"/>
				<Torsion k="43.932" p1="1" p2="6" p3="4" p4="5" periodicity="2" phase="3.141594"/>
			</Torsions>
		</Force>
		<Force forceGroup="0" name="CMAPTorsionForce" type="CMAPTorsionForce" usesPeriodic="0" version="2">
			<Maps>
				<Map size="24">
					<Energy e="6.51674736"/>
					<Energy e="5.919774240000001"/>
					<Energy e="9.3631644"/>
					<Energy e="7.430240080000001"/>
					<Energy e="2.9397202399999998"/>
					<Energy e="-3.3703793600000003"/>
					<Energy e="-7.114892"/>
					<Energy e="-7.0812944799999995"/>
					<Energy e="-5.65429944"/>
					<Energy e="-4.32521"/>
					<Energy e="-3.66819648"/>
					<Energy e="-.020627120000000002"/>
					<Energy e="-2.0447208000000003"/>
					<Energy e="-2.7543272"/>
					<Energy e="-1.7947268"/>
					<Energy e="-1.27001136"/>
					<Energy e="-.44275088"/>
					<Energy e="-.26233680000000004"/>
					<Energy e="-1.4636468800000002"/>
					<Energy e=".28476303999999997"/>
					<Energy e="3.79961592"/>
					<Energy e="8.344904320000001"/>
					<Energy e="9.25032192"/>
					<Energy e="5.6850936800000005"/>
					<Energy e="4.25487696"/>
					<Energy e="9.302663760000002"/>
					<Energy e="11.101281680000001"/>
					<Energy e="5.147073120000001"/>
					<Energy e="-1.33561648"/>
					<Energy e="-5.939397200000001"/>
					<Energy e="-7.15028864"/>
					<Energy e="-6.69101096"/>
					<Energy e="-5.14870488"/>
					<Energy e="-3.1445270400000003"/>
					<Energy e="-.7977632800000001"/>
					<Energy e="-1.69502208"/>
					<Energy e="-4.7222716"/>
					<Energy e="-4.179397600000001"/>
					<Energy e="-2.74855328"/>
					<Energy e="-1.3157006400000002"/>
					<Energy e="-1.4520572000000003"/>
					<Energy e="-1.16319384"/>
					<Energy e="-.54856424"/>
					<Energy e="3.05168408"/>
					<Energy e="6.11035544"/>
					<Energy e="8.26699824"/>
					<Energy e="7.92876368"/>
					<Energy e="11.51846832"/>
					<Energy e="10.67970184"/>
					<Energy e="14.230830000000001"/>
					<Energy e="8.7834712"/>
					<Energy e=".95654608"/>
					<Energy e="-3.7101620000000004"/>
					<Energy e="-4.92594872"/>
					<Energy e="-3.65292488"/>
					<Energy e="-3.6478204"/>
					<Energy e="-1.6418016000000002"/>
					<Energy e="1.4085436"/>
					<Energy e="2.71692224"/>
					<Energy e="-2.65943408"/>
					<Energy e="-3.8676477600000005"/>
					<Energy e="-2.9969155200000004"/>
					<Energy e="2.3107395200000003"/>
					<Energy e="-.14121"/>
					<Energy e="-.18677376"/>
					<Energy e="3.64987056"/>
					<Energy e="4.78683072"/>
					<Energy e="4.6199728"/>
					<Energy e="7.21417832"/>
					<Energy e="8.81957912"/>
					<Energy e="8.650252640000001"/>
					<Energy e="8.423145120000001"/>
					<Energy e="17.4008376"/>
					<Energy e="12.63459216"/>
					<Energy e="4.1152568800000005"/>
					<Energy e="-.74521224"/>
					<Energy e="-2.50215752"/>
					<Energy e="-.93813648"/>
					<Energy e="-.01384904"/>
					<Energy e=".9643701600000001"/>
					<Energy e="2.65972696"/>
					<Energy e="5.23882824"/>
					<Energy e="2.58805504"/>
					<Energy e="-.61772576"/>
					<Energy e="-1.4369529600000002"/>
					<Energy e="1.7813798400000003"/>
					<Energy e="1.1601395200000002"/>
					<Energy e="2.18032424"/>
					<Energy e="2.32408648"/>
					<Energy e="2.8283003200000003"/>
					<Energy e="3.0508054400000004"/>
					<Energy e="5.680114720000001"/>
					<Energy e="8.71635984"/>
					<Energy e="10.98580328"/>
					<Energy e="12.63116128"/>
					<Energy e="14.66881112"/>
					<Energy e="15.03378144"/>
					<Energy e="8.638411920000001"/>
					<Energy e="3.4775316000000003"/>
					<Energy e="1.54126008"/>
					<Energy e="1.3783769600000002"/>
					<Energy e="5.01385456"/>
					<Energy e="3.13720504"/>
					<Energy e="3.16084464"/>
					<Energy e="4.3096036799999995"/>
					<Energy e="4.6845319199999995"/>
					<Energy e="3.35468936"/>
					<Energy e="1.9892828"/>
					<Energy e="1.3798413600000001"/>
					<Energy e="2.23145272"/>
					<Energy e="3.88229176"/>
					<Energy e="4.891681760000001"/>
					<Energy e="4.65683384"/>
					<Energy e="3.94580488"/>
					<Energy e="3.51355584"/>
					<Energy e="6.27030976"/>
					<Energy e="10.090803840000001"/>
					<Energy e="13.50628672"/>
					<Energy e="17.465187520000004"/>
					<Energy e="21.335805920000002"/>
					<Energy e="12.092387600000002"/>
					<Energy e="8.30532368"/>
					<Energy e="7.2642608"/>
					<Energy e="6.803602400000001"/>
					<Energy e="5.55267008"/>
					<Energy e="4.48072928"/>
					<Energy e="3.09000952"/>
					<Energy e="2.86265096"/>
					<Energy e="3.92036616"/>
					<Energy e="4.1951294400000005"/>
					<Energy e="3.4563605600000002"/>
					<Energy e="3.02206136"/>
					<Energy e="2.5007349600000004"/>
					<Energy e="3.2490433600000004"/>
					<Energy e="5.04933488"/>
					<Energy e="6.132572479999999"/>
					<Energy e="5.6848008000000005"/>
					<Energy e="4.82900544"/>
					<Energy e="3.6749745600000003"/>
					<Energy e="6.43235608"/>
					<Energy e="10.523889680000002"/>
					<Energy e="15.392015520000001"/>
					<Energy e="21.099409920000003"/>
					<Energy e="17.889068560000002"/>
					<Energy e="10.03967536"/>
					<Energy e="10.1246524"/>
					<Energy e="12.038162960000001"/>
					<Energy e="11.16090368"/>
					<Energy e="7.886588960000001"/>
					<Energy e="4.4040784"/>
					<Energy e="2.30253888"/>
					<Energy e="2.11492832"/>
					<Energy e="4.724782"/>
					<Energy e="3.034446"/>
					<Energy e="2.88478432"/>
					<Energy e="2.47496152"/>
					<Energy e="1.8412947200000003"/>
					<Energy e="2.8002675200000002"/>
					<Energy e="4.3331177599999995"/>
					<Energy e="8.29327376"/>
					<Energy e="6.19236184"/>
					<Energy e="5.026699440000001"/>
					<Energy e="8.78711128"/>
					<Energy e="6.1161712"/>
					<Energy e="10.06603456"/>
					<Energy e="15.29310576"/>
					<Energy e="18.1788524"/>
					<Energy e="13.876068640000002"/>
					<Energy e="8.513394"/>
					<Energy e="12.69157824"/>
					<Energy e="16.272329120000002"/>
					<Energy e="14.286351680000001"/>
					<Energy e="9.216598880000001"/>
					<Energy e="4.0118284"/>
					<Energy e="1.1317720000000002"/>
					<Energy e=".77295216"/>
					<Energy e="3.93994728"/>
					<Energy e="3.6673178400000004"/>
					<Energy e="1.8361065600000002"/>
					<Energy e=".62370888"/>
					<Energy e="-.10087624"/>
					<Energy e="1.38013424"/>
					<Energy e="3.44451984"/>
					<Energy e="4.89770672"/>
					<Energy e="5.67103544"/>
					<Energy e="5.1927624"/>
					<Energy e="4.9349443200000005"/>
					<Energy e="6.1209409599999995"/>
					<Energy e="8.80003984"/>
					<Energy e="11.58269272"/>
					<Energy e="10.812376480000001"/>
					<Energy e="8.28051256"/>
					<Energy e="8.47314392"/>
					<Energy e="14.329865280000002"/>
					<Energy e="18.41319824"/>
					<Energy e="14.360492160000002"/>
					<Energy e="8.9230076"/>
					<Energy e="3.67175288"/>
					<Energy e="-.13861592"/>
					<Energy e="-.7679313600000001"/>
					<Energy e=".5955087200000001"/>
					<Energy e=".9333667200000001"/>
					<Energy e="-.31501336"/>
					<Energy e="-1.96652184"/>
					<Energy e="-1.5474524"/>
					<Energy e=".00744752"/>
					<Energy e="2.12957232"/>
					<Energy e="3.9970170400000002"/>
					<Energy e="4.6908916000000005"/>
					<Energy e="5.2762332"/>
					<Energy e="4.927706000000001"/>
					<Energy e="4.350648720000001"/>
					<Energy e="4.46252888"/>
					<Energy e="4.5747856"/>
					<Energy e="3.83760664"/>
					<Energy e="3.95249928"/>
					<Energy e="9.7688032"/>
					<Energy e="15.75891048"/>
					<Energy e="19.93768048"/>
					<Energy e="12.890485600000002"/>
					<Energy e="7.61818536"/>
					<Energy e="2.5434536"/>
					<Energy e="-.96478856"/>
					<Energy e="-.95658792"/>
					<Energy e=".5985212000000001"/>
					<Energy e=".5399452"/>
					<Energy e="-2.3285633600000004"/>
					<Energy e="-4.029945120000001"/>
					<Energy e="-3.56966328"/>
					<Energy e="-1.18570376"/>
					<Energy e=".99604304"/>
					<Energy e="2.96260672"/>
					<Energy e="4.00496664"/>
					<Energy e="5.054481200000001"/>
					<Energy e="4.902602000000001"/>
					<Energy e="3.0011832000000003"/>
					<Energy e="1.0429038400000001"/>
					<Energy e="-.11531104"/>
					<Energy e=".11878376"/>
					<Energy e="3.6858948000000002"/>
					<Energy e="13.323153040000001"/>
					<Energy e="19.177112960000002"/>
					<Energy e="18.18537944"/>
					<Energy e="10.66740088"/>
					<Energy e="5.662541920000001"/>
					<Energy e="1.2908895200000001"/>
					<Energy e="-1.147462"/>
					<Energy e="-.1658956"/>
					<Energy e="1.4358651199999999"/>
					<Energy e=".23627048"/>
					<Energy e="-3.38012808"/>
					<Energy e="-5.139165360000001"/>
					<Energy e="-4.00191232"/>
					<Energy e="-1.47783064"/>
					<Energy e=".8731589599999999"/>
					<Energy e="3.2937284800000004"/>
					<Energy e="4.7203888"/>
					<Energy e="5.56944792"/>
					<Energy e="5.361377600000001"/>
					<Energy e="2.38542392"/>
					<Energy e="0"/>
					<Energy e="-.8711088"/>
					<Energy e="1.62021216"/>
					<Energy e="6.79904184"/>
					<Energy e="17.61698304"/>
					<Energy e="23.06501128"/>
					<Energy e="14.26287944"/>
					<Energy e="6.740172960000001"/>
					<Energy e="2.9798448000000004"/>
					<Energy e=".21112464"/>
					<Energy e="-.6277673600000001"/>
					<Energy e=".65328976"/>
					<Energy e="1.83016528"/>
					<Energy e="-.42735375999999997"/>
					<Energy e="-4.21316248"/>
					<Energy e="-5.6641318400000005"/>
					<Energy e="-4.64034888"/>
					<Energy e="-2.20990512"/>
					<Energy e=".13229808"/>
					<Energy e="5.68044944"/>
					<Energy e="5.128956400000001"/>
					<Energy e="6.25156544"/>
					<Energy e="5.49413592"/>
					<Energy e="2.5654196"/>
					<Energy e=".382836"/>
					<Energy e=".47672496000000003"/>
					<Energy e="4.5590119200000006"/>
					<Energy e="10.88609856"/>
					<Energy e="22.961499120000003"/>
					<Energy e="19.68818856"/>
					<Energy e="9.79173152"/>
					<Energy e="3.76070472"/>
					<Energy e="1.3683772"/>
					<Energy e="-.13681680000000002"/>
					<Energy e=".37124632"/>
					<Energy e="5.80680624"/>
					<Energy e="4.72950992"/>
					<Energy e="-.7591868"/>
					<Energy e="-4.3978024"/>
					<Energy e="-5.1003796800000005"/>
					<Energy e="-1.6941016"/>
					<Energy e="-2.3888548"/>
					<Energy e="-.18581144"/>
					<Energy e="3.1492968"/>
					<Energy e="5.635220400000001"/>
					<Energy e="8.570924000000002"/>
					<Energy e="4.35608792"/>
					<Energy e="2.3438768000000003"/>
					<Energy e="1.04441008"/>
					<Energy e="2.8870018400000004"/>
					<Energy e="8.571467920000002"/>
					<Energy e="16.16680864"/>
					<Energy e="19.96035776"/>
					<Energy e="13.71983808"/>
					<Energy e="6.15156784"/>
					<Energy e="1.11829952"/>
					<Energy e="-.61722368"/>
					<Energy e="-.7658393600000001"/>
					<Energy e=".6656744"/>
					<Energy e="1.2982952"/>
					<Energy e="1.18570376"/>
					<Energy e="-.75851736"/>
					<Energy e="-3.1747773599999998"/>
					<Energy e="-4.3111517599999996"/>
					<Energy e="-3.8309959200000003"/>
					<Energy e="-2.1507433600000003"/>
					<Energy e="4.9578308"/>
					<Energy e="3.86710384"/>
					<Energy e="9.53998024"/>
					<Energy e="5.76869"/>
					<Energy e="3.80124768"/>
					<Energy e="2.28358536"/>
					<Energy e="2.44090376"/>
					<Energy e="6.10315896"/>
					<Energy e="13.55733152"/>
					<Energy e="21.65002432"/>
					<Energy e="15.84246496"/>
					<Energy e="9.58064872"/>
					<Energy e="2.9313104"/>
					<Energy e="2.0983596799999997"/>
					<Energy e="-1.60159336"/>
					<Energy e="-1.12060072"/>
					<Energy e=".93278096"/>
					<Energy e="1.31277184"/>
					<Energy e=".5691495200000001"/>
					<Energy e="-1.52406384"/>
					<Energy e="-3.3288740800000003"/>
					<Energy e="-3.6925892"/>
					<Energy e="-2.76190024"/>
					<Energy e="-.87755216"/>
					<Energy e="1.19963648"/>
					<Energy e="3.6741796"/>
					<Energy e="5.38200472"/>
					<Energy e="4.80256256"/>
					<Energy e="2.90716872"/>
					<Energy e="2.9398876"/>
					<Energy e="4.8693392"/>
					<Energy e="10.71175128"/>
					<Energy e="18.644071359999998"/>
					<Energy e="20.91610888"/>
					<Energy e="14.06259136"/>
					<Energy e="7.77906016"/>
					<Energy e="2.8078824000000004"/>
					<Energy e=".50894176"/>
					<Energy e="-.03146368"/>
					<Energy e=".53446416"/>
					<Energy e="1.57975288"/>
					<Energy e="1.2734004"/>
					<Energy e="1.10503624"/>
					<Energy e="-.11606416000000001"/>
					<Energy e="-1.5430173600000001"/>
					<Energy e="-1.3432732"/>
					<Energy e="-.5186068"/>
					<Energy e=".54990312"/>
					<Energy e="2.08505456"/>
					<Energy e="4.4950804"/>
					<Energy e="5.082095600000001"/>
					<Energy e="6.65523776"/>
					<Energy e="3.57150424"/>
					<Energy e="4.67135232"/>
					<Energy e="8.26770952"/>
					<Energy e="14.70517008"/>
					<Energy e="22.3379576"/>
					<Energy e="19.71400384"/>
					<Energy e="13.474404640000001"/>
					<Energy e="9.06179088"/>
					<Energy e="7.22463832"/>
					<Energy e="6.8928889600000005"/>
					<Energy e="5.48363408"/>
					<Energy e="3.69543432"/>
					<Energy e="3.20506952"/>
					<Energy e="2.9085494400000003"/>
					<Energy e="2.7021108799999998"/>
					<Energy e="2.3915744"/>
					<Energy e="1.90991232"/>
					<Energy e="2.05856984"/>
					<Energy e="2.8200160000000003"/>
					<Energy e="3.21850016"/>
					<Energy e="4.3835768"/>
					<Energy e="5.64438336"/>
					<Energy e="6.35712776"/>
					<Energy e="7.198111760000001"/>
					<Energy e="5.29522856"/>
					<Energy e="7.30099632"/>
					<Energy e="12.096822640000001"/>
					<Energy e="18.25592168"/>
					<Energy e="24.410167280000003"/>
					<Energy e="19.642834"/>
					<Energy e="14.46233072"/>
					<Energy e="13.43030528"/>
					<Energy e="15.47791304"/>
					<Energy e="15.345238400000001"/>
					<Energy e="12.092554960000001"/>
					<Energy e="8.23172712"/>
					<Energy e="5.72672448"/>
					<Energy e="5.30045856"/>
					<Energy e="5.51271288"/>
					<Energy e="5.43388632"/>
					<Energy e="5.69831512"/>
					<Energy e="6.436163520000001"/>
					<Energy e="6.97523008"/>
					<Energy e="6.66230872"/>
					<Energy e="7.2934651200000005"/>
					<Energy e="8.17181224"/>
					<Energy e="8.58665584"/>
					<Energy e="7.485510720000001"/>
					<Energy e="7.936504080000001"/>
					<Energy e="9.79478584"/>
					<Energy e="14.75098488"/>
					<Energy e="20.438379760000004"/>
					<Energy e="23.51675776"/>
					<Energy e="18.434034560000004"/>
					<Energy e="15.7671948"/>
					<Energy e="18.80473696"/>
					<Energy e="22.97693808"/>
					<Energy e="20.26135472"/>
					<Energy e="14.22334064"/>
					<Energy e="9.122249680000001"/>
					<Energy e="6.47959344"/>
					<Energy e="7.0151036"/>
					<Energy e="8.415697600000001"/>
					<Energy e="9.07220904"/>
					<Energy e="9.444919760000001"/>
					<Energy e="10.17473488"/>
					<Energy e="9.61562696"/>
					<Energy e="9.58290808"/>
					<Energy e="10.16632504"/>
					<Energy e="10.69363456"/>
					<Energy e="11.2365504"/>
					<Energy e="13.82029592"/>
					<Energy e="11.01212064"/>
					<Energy e="13.82552592"/>
					<Energy e="15.4209688"/>
					<Energy e="18.582650240000003"/>
					<Energy e="18.886576"/>
					<Energy e="16.52140264"/>
					<Energy e="17.53510216"/>
					<Energy e="22.69451808"/>
					<Energy e="25.686538320000004"/>
					<Energy e="19.808227520000003"/>
					<Energy e="14.57822752"/>
					<Energy e="9.633576320000001"/>
					<Energy e="6.152572"/>
					<Energy e="7.2399936"/>
					<Energy e="8.9121292"/>
					<Energy e="9.918297520000001"/>
					<Energy e="10.120593920000001"/>
					<Energy e="10.593929840000001"/>
					<Energy e="10.85024168"/>
					<Energy e="11.17651"/>
					<Energy e="11.64926016"/>
					<Energy e="12.62078496"/>
					<Energy e="13.020691679999999"/>
					<Energy e="12.72161936"/>
					<Energy e="17.36251216"/>
					<Energy e="12.20648528"/>
					<Energy e="13.0524064"/>
					<Energy e="13.88138232"/>
					<Energy e="13.202444640000001"/>
					<Energy e="13.293237440000002"/>
					<Energy e="19.05008672"/>
					<Energy e="25.021784399999998"/>
					<Energy e="21.5754236"/>
					<Energy e="17.37862056"/>
					<Energy e="13.76644784"/>
					<Energy e="9.452032560000001"/>
					<Energy e="5.52610168"/>
					<Energy e="6.200897200000001"/>
					<Energy e="7.77065032"/>
					<Energy e="7.585089920000001"/>
					<Energy e="7.51057288"/>
					<Energy e="8.27180984"/>
					<Energy e="9.47010744"/>
					<Energy e="14.06585488"/>
					<Energy e="11.87645136"/>
					<Energy e="12.500704160000002"/>
					<Energy e="12.2126776"/>
					<Energy e="12.503549280000001"/>
					<Energy e="11.95419008"/>
					<Energy e="10.536148800000001"/>
					<Energy e="8.9309572"/>
					<Energy e="8.11896832"/>
					<Energy e="8.840331760000002"/>
					<Energy e="12.81697272"/>
					<Energy e="20.3292192"/>
					<Energy e="17.5976948"/>
					<Energy e="15.8278628"/>
					<Energy e="13.716365360000001"/>
					<Energy e="11.1578912"/>
					<Energy e="7.45668296"/>
					<Energy e="3.78656184"/>
					<Energy e="3.4795817600000003"/>
					<Energy e="3.96270824"/>
					<Energy e="3.5239740000000004"/>
					<Energy e="3.4739752000000004"/>
					<Energy e="5.14435352"/>
					<Energy e="7.05439136"/>
					<Energy e="9.15844128"/>
					<Energy e="10.9447164"/>
					<Energy e="10.805012640000001"/>
					<Energy e="10.49966432"/>
					<Energy e="10.12494528"/>
					<Energy e="9.164508080000001"/>
					<Energy e="7.53417064"/>
					<Energy e="4.813943040000001"/>
					<Energy e="4.9638976"/>
					<Energy e="8.889912160000002"/>
					<Energy e="15.365572640000002"/>
					<Energy e="12.43342544"/>
					<Energy e="10.303058159999999"/>
					<Energy e="10.9392772"/>
					<Energy e="10.38058768"/>
					<Energy e="8.21808728"/>
					<Energy e="4.19546416"/>
					<Energy e=".78466736"/>
					<Energy e="3.26439864"/>
					<Energy e="-.42672616"/>
					<Energy e="-.5855089600000001"/>
					<Energy e="-.37861016000000003"/>
					<Energy e="1.68836952"/>
					<Energy e="4.537715360000001"/>
					<Energy e="11.44604328"/>
					<Energy e="7.83207144"/>
					<Energy e="6.72552896"/>
					<Energy e="6.1017364"/>
					<Energy e="6.05232336"/>
					<Energy e="4.894401360000001"/>
					<Energy e="2.6513171200000003"/>
					<Energy e="1.7453974399999999"/>
					<Energy e="4.78599392"/>
					<Energy e="10.5104172"/>
					<Energy e="17.963501920000002"/>
					<Energy e="5.876428000000001"/>
					<Energy e="7.54316624"/>
					<Energy e="13.70879232"/>
					<Energy e="8.68163264"/>
					<Energy e="5.5743432"/>
					<Energy e="1.04294568"/>
					<Energy e="-3.3965712"/>
					<Energy e="-5.3175292800000005"/>
					<Energy e="-4.15169952"/>
					<Energy e="-3.6635940799999998"/>
					<Energy e="-3.1807186400000003"/>
					<Energy e="-.46224832"/>
					<Energy e="3.00540904"/>
					<Energy e="1.8921303200000001"/>
					<Energy e="1.73062792"/>
					<Energy e="1.78874368"/>
					<Energy e="1.71661152"/>
					<Energy e="2.19676736"/>
					<Energy e=".23903192"/>
					<Energy e="-.50848152"/>
					<Energy e="1.0539496000000002"/>
					<Energy e="5.80852168"/>
					<Energy e="11.066554479999999"/>
					<Energy e="10.22770432"/>
				</Map>
			</Maps>
			<Torsions>
				<Torsion a1="4" a2="6" a3="8" a4="14" b1="6" b2="8" b3="14" b4="16" map="0"/>
			</Torsions>
		</Force>
		<Force alpha="0" cutoff=".9" dispersionCorrection="1" ewaldTolerance=".0005" exceptionsUsePeriodic="0" forceGroup="0" includeDirectSpace="1" ljAlpha="0" ljnx="0" ljny="0" ljnz="0" method="4" name="NonbondedForce" nx="0" ny="0" nz="0" recipForceGroup="-1" rfDielectric="78.3" switchingDistance="-1" type="NonbondedForce" useSwitchingFunction="0" version="4">
			<GlobalParameters/>
			<ParticleOffsets/>
			<ExceptionOffsets/>
			<Particles>
				<Particle eps=".06568880010977264" q=".1123" sig=".26495327872602226"/>
				<Particle eps=".45772959964740484" q="-.3662" sig=".33996695084507406"/>
				<Particle eps=".06568880010977264" q=".1123" sig=".26495327872602226"/>
				<Particle eps=".06568880010977264" q=".1123" sig=".26495327872602226"/>
				<Particle eps=".35982400053705343" q=".5972000021951126" sig=".33996695079448314"/>
				<Particle eps=".8786399993381852" q="-.5679000016463344" sig=".2959921901644687"/>
				<Particle eps=".7112799996555186" q="-.4157" sig=".3249998524031036"/>
				<Particle eps=".06568880001765333" q=".27190000000000003" sig=".10690784617205229"/>
				<Particle eps=".45772959964740484" q=".033699999999999994" sig=".33996695084507406"/>
				<Particle eps=".0656888004119626" q=".0823" sig=".24713530426421654"/>
				<Particle eps=".45772959964740484" q="-.1825" sig=".33996695084507406"/>
				<Particle eps=".06568880010977264" q=".06029999999999999" sig=".26495327872602226"/>
				<Particle eps=".06568880010977264" q=".06029999999999999" sig=".26495327872602226"/>
				<Particle eps=".06568880010977264" q=".06029999999999999" sig=".26495327872602226"/>
				<Particle eps=".35982400053705343" q=".5973000005487781" sig=".33996695079448314"/>
				<Particle eps=".8786399993381852" q="-.5679000016463344" sig=".2959921901644687"/>
				<Particle eps=".7112799996555186" q="-.4157" sig=".3249998524031036"/>
				<Particle eps=".06568880001765333" q=".27190000000000003" sig=".10690784617205229"/>
				<Particle eps=".45772959964740484" q="-.149" sig=".33996695084507406"/>
				<Particle eps=".0656888004119626" q=".0976" sig=".24713530426421654"/>
				<Particle eps=".0656888004119626" q=".0976" sig=".24713530426421654"/>
				<Particle eps=".0656888004119626" q=".0976" sig=".24713530426421654"/>
				<Particle eps=".8903586017365637" q="0" sig=".316655208182147"/>
				<Particle eps="0" q=".679142001832919" sig=".08908987181403394"/>
				<Particle eps="0" q=".679142001832919" sig=".08908987181403394"/>
				<Particle eps="0" q="-1.3582839981780566" sig=".08908987181403394"/>
			</Particles>
			<Exceptions>
				<Exception eps=".03284439999242977" p1="19" p2="17" q=".02211453333333334" sig=".17702157530218376"/>
				<Exception eps=".03284439999242977" p1="20" p2="17" q=".02211453333333334" sig=".17702157530218376"/>
				<Exception eps=".03284439999242977" p1="21" p2="17" q=".02211453333333334" sig=".17702157530218376"/>
				<Exception eps=".08670021370400392" p1="8" p2="17" q=".007635858333333333" sig=".2234373984981194"/>
				<Exception eps=".03284439999242977" p1="9" p2="7" q=".018647808333333335" sig=".17702157530218376"/>
				<Exception eps=".10807766765336524" p1="9" p2="16" q="-.028510091666666664" sig=".2860675785498964"/>
				<Exception eps=".08670021370400392" p1="10" p2="7" q="-.04135145833333334" sig=".2234373984981194"/>
				<Exception eps=".10807766835757288" p1="11" p2="6" q="-.020888925" sig=".2949765655932965"/>
				<Exception eps=".03284439995942476" p1="11" p2="9" q=".004135575" sig=".2560442916331959"/>
				<Exception eps=".10807766835757288" p1="12" p2="6" q="-.020888925" sig=".2949765655932965"/>
				<Exception eps=".03284439995942476" p1="12" p2="9" q=".004135575" sig=".2560442916331959"/>
				<Exception eps=".10807766835757288" p1="13" p2="6" q="-.020888925" sig=".2949765655932965"/>
				<Exception eps=".03284439995942476" p1="13" p2="9" q=".004135575" sig=".2560442916331959"/>
				<Exception eps=".07687068176814232" p1="14" p2="7" q=".13533822512434399" sig=".22343739851452188"/>
				<Exception eps=".07687068216767896" p1="14" p2="11" q=".030014325027576096" sig=".30246011462145467"/>
				<Exception eps=".07687068216767896" p1="14" p2="12" q=".030014325027576096" sig=".30246011462145467"/>
				<Exception eps=".07687068216767896" p1="14" p2="13" q=".030014325027576096" sig=".30246011462145467"/>
				<Exception eps=".07687068167302685" p1="14" p2="19" q=".04858040004463395" sig=".2935511276152558"/>
				<Exception eps=".07687068167302685" p1="14" p2="20" q=".04858040004463395" sig=".2935511276152558"/>
				<Exception eps=".07687068167302685" p1="14" p2="21" q=".04858040004463395" sig=".2935511276152558"/>
				<Exception eps=".12012161250880975" p1="15" p2="9" q="-.0389484751129111" sig=".2715637473023573"/>
				<Exception eps=".12012161236147947" p1="15" p2="17" q="-.12867667537303196" sig=".2014500181679387"/>
				<Exception eps=".10807766835757288" p1="0" p2="6" q="-.03890259166666667" sig=".2949765655932965"/>
				<Exception eps=".08670021370400392" p1="1" p2="7" q="-.08297481666666669" sig=".2234373984981194"/>
				<Exception eps=".10807766835757288" p1="2" p2="6" q="-.03890259166666667" sig=".2949765655932965"/>
				<Exception eps=".10807766835757288" p1="3" p2="6" q="-.03890259166666667" sig=".2949765655932965"/>
				<Exception eps=".07687068167302685" p1="4" p2="9" q=".04095796681721481" sig=".2935511276152558"/>
				<Exception eps=".12012161347570974" p1="0" p2="5" q="-.053145975154069464" sig=".28047273428286307"/>
				<Exception eps=".12012161347570974" p1="5" p2="2" q="-.053145975154069464" sig=".28047273428286307"/>
				<Exception eps=".12012161347570974" p1="5" p2="3" q="-.053145975154069464" sig=".28047273428286307"/>
				<Exception eps=".12012161236147947" p1="5" p2="7" q="-.12867667537303196" sig=".2014500181679387"/>
				<Exception eps=".3556399998277593" p1="6" p2="16" q=".14400540833333333" sig=".3249998524031036"/>
				<Exception eps=".22886479982370242" p1="8" p2="18" q="-.004184416666666665" sig=".33996695084507406"/>
				<Exception eps=".28529542142024006" p1="10" p2="16" q=".06322104166666667" sig=".3324834015979408"/>
				<Exception eps=".395271761052768" p1="15" p2="6" q=".19673002557031768" sig=".3104960212017101"/>
				<Exception eps=".3170881325752894" p1="15" p2="10" q=".08636812525038001" sig=".3179795704759482"/>
				<Exception eps=".3170881325752894" p1="15" p2="18" q=".07051425020441986" sig=".3179795704759482"/>
				<Exception eps=".22886479982370242" p1="1" p2="8" q="-.010284116666666666" sig=".33996695084507406"/>
				<Exception eps=".20291752963183554" p1="4" p2="10" q="-.09082416700050672" sig=".339966950874072"/>
				<Exception eps=".17991200026852672" p1="4" p2="14" q=".29725630136572584" sig=".33996695079448314"/>
				<Exception eps=".3170881325752894" p1="5" p2="8" q="-.015948525046234556" sig=".3179795704759482"/>
				<Exception eps="0" p1="0" p2="1" q="0" sig=".1"/>
				<Exception eps="0" p1="0" p2="2" q="0" sig=".1"/>
				<Exception eps="0" p1="0" p2="3" q="0" sig=".1"/>
				<Exception eps="0" p1="0" p2="4" q="0" sig=".1"/>
				<Exception eps="0" p1="1" p2="2" q="0" sig=".1"/>
				<Exception eps="0" p1="1" p2="3" q="0" sig=".1"/>
				<Exception eps="0" p1="1" p2="4" q="0" sig=".1"/>
				<Exception eps="0" p1="1" p2="5" q="0" sig=".1"/>
				<Exception eps="0" p1="1" p2="6" q="0" sig=".1"/>
				<Exception eps="0" p1="2" p2="3" q="0" sig=".1"/>
				<Exception eps="0" p1="2" p2="4" q="0" sig=".1"/>
				<Exception eps="0" p1="3" p2="4" q="0" sig=".1"/>
				<Exception eps="0" p1="4" p2="5" q="0" sig=".1"/>
				<Exception eps="0" p1="4" p2="6" q="0" sig=".1"/>
				<Exception eps="0" p1="4" p2="7" q="0" sig=".1"/>
				<Exception eps="0" p1="4" p2="8" q="0" sig=".1"/>
				<Exception eps="0" p1="5" p2="6" q="0" sig=".1"/>
				<Exception eps="0" p1="6" p2="7" q="0" sig=".1"/>
				<Exception eps="0" p1="6" p2="8" q="0" sig=".1"/>
				<Exception eps="0" p1="6" p2="9" q="0" sig=".1"/>
				<Exception eps="0" p1="6" p2="10" q="0" sig=".1"/>
				<Exception eps="0" p1="6" p2="14" q="0" sig=".1"/>
				<Exception eps="0" p1="7" p2="8" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="9" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="10" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="11" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="12" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="13" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="14" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="15" q="0" sig=".1"/>
				<Exception eps="0" p1="8" p2="16" q="0" sig=".1"/>
				<Exception eps="0" p1="9" p2="10" q="0" sig=".1"/>
				<Exception eps="0" p1="9" p2="14" q="0" sig=".1"/>
				<Exception eps="0" p1="10" p2="11" q="0" sig=".1"/>
				<Exception eps="0" p1="10" p2="12" q="0" sig=".1"/>
				<Exception eps="0" p1="10" p2="13" q="0" sig=".1"/>
				<Exception eps="0" p1="10" p2="14" q="0" sig=".1"/>
				<Exception eps="0" p1="11" p2="12" q="0" sig=".1"/>
				<Exception eps="0" p1="11" p2="13" q="0" sig=".1"/>
				<Exception eps="0" p1="12" p2="13" q="0" sig=".1"/>
				<Exception eps="0" p1="14" p2="15" q="0" sig=".1"/>
				<Exception eps="0" p1="14" p2="16" q="0" sig=".1"/>
				<Exception eps="0" p1="14" p2="17" q="0" sig=".1"/>
				<Exception eps="0" p1="14" p2="18" q="0" sig=".1"/>
				<Exception eps="0" p1="15" p2="16" q="0" sig=".1"/>
				<Exception eps="0" p1="16" p2="17" q="0" sig=".1"/>
				<Exception eps="0" p1="16" p2="18" q="0" sig=".1"/>
				<Exception eps="0" p1="16" p2="19" q="0" sig=".1"/>
				<Exception eps="0" p1="16" p2="20" q="0" sig=".1"/>
				<Exception eps="0" p1="16" p2="21" q="0" sig=".1"/>
				<Exception eps="0" p1="17" p2="18" q="0" sig=".1"/>
				<Exception eps="0" p1="18" p2="19" q="0" sig=".1"/>
				<Exception eps="0" p1="18" p2="20" q="0" sig=".1"/>
				<Exception eps="0" p1="18" p2="21" q="0" sig=".1"/>
				<Exception eps="0" p1="19" p2="20" q="0" sig=".1"/>
				<Exception eps="0" p1="19" p2="21" q="0" sig=".1"/>
				<Exception eps="0" p1="20" p2="21" q="0" sig=".1"/>
				<Exception eps="0" p1="22" p2="23" q="0" sig=".1"/>
				<Exception eps="0" p1="22" p2="24" q="0" sig=".1"/>
				<Exception eps="0" p1="22" p2="25" q="0" sig=".1"/>
				<Exception eps="0" p1="23" p2="24" q="0" sig=".1"/>
				<Exception eps="0" p1="23" p2="25" q="0" sig=".1"/>
				<Exception eps="0" p1="24" p2="25" q="0" sig=".1"/>
			</Exceptions>
		</Force>
		<Force forceGroup="0" frequency="1" name="CMMotionRemover" type="CMMotionRemover" version="1"/>
	</Forces>
</System>
